"""Decides whether the newest night is complete, right and no slower. `review` is the way in.

Drift is not added up across a change of hardware, libraries or config. A regression that arrives as the
machine speeds up by just as much is not seen. The check of the machine judges medians, and so sees no stalls.
"""
