"""NCCL's own report of which ranks of a waiting job are behind or gone."""
