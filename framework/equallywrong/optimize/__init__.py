"""Maximisation under bounds, batched over data sets.

Arrays keep the parameter axis first and the data-set axis after it, so that each step of a
small matrix computation is one long vector operation.
"""
