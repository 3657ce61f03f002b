"""The compiled Metropolis-Hastings moves of the sampler of trees."""
