"""The tortuosity along x of an image whose pores are not 0: python tortuosity.py IMAGE.npy"""

import sys

import numpy as np

import halocline

pores = np.load(sys.argv[1]) != 0
result = halocline.solve(k=pores, boundary={"x-low": "dirichlet:1", "x-high": "dirichlet:0"})
if not (abs(result.u - 0.5) < 0.49).any():  # Only pores that join both sides lie between 0 and 1.
    sys.exit("The pores do not percolate along x.")
diffusivity = result.flow("x-high") * pores.shape[-1] ** 2 / pores.size
print(f"porosity {pores.mean():.4f}, tortuosity {pores.mean() / diffusivity:.4f}")
