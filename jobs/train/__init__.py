"""A deformation-diffusion trainer on 3-D volumes, in a textbook and an optimised pipeline.

A step has three modes, and each makes its own Adam update. Diffusion deforms a volume at random, and predicts
the field that undoes that. The contrastive mode, on even steps, draws the volume's embedding towards a
text's. Registration predicts and composes a field at each of 16 falling timesteps, and backpropagates
through all of them.

The step follows compare_3modes_speed.py, and the formulas follow DRDM (github.com/jianqingzheng/def_diff_rec,
arXiv 2407.07295). That script's network and several of its losses were not available, so the network, MSLNCC,
LMSE, the Jacobian in the Grad loss and the size of the control grid are our own. A speed-up here therefore
says nothing about that script's.

Repeats on one CPU model and number of threads give the same losses bit for bit. On a GPU the gradient of a
warp is not deterministic.
"""
