"""The candidates of Markowsky et al., and the paper's steps around them."""
