"""The analyses of `trees`: a comparison of candidates, and an audit of one tree by NNI."""
