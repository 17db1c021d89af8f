"""Time shape look-ups in a carré du champ (CDC) cache, read from its file or held in memory.

CDC-FM asks its cache for a latent's shape at every training step. The file is in the page cache here, so no
disk is measured.
"""
