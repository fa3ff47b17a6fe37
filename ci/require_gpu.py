"""Names the usable GPUs, or fails with the reason that there is none."""

import sys

try:
    from gpuclust._device import survey
except ModuleNotFoundError as error:
    sys.exit(f"{error}. Install it, or run ci/gather_wheels.sh where there is a network.")

gpus, problem = survey()
if problem:
    sys.exit(f"No GPU can be used, because {problem}. Or pass --rehearse.")
for gpu in gpus:
    print(f"cuda:{gpu.number}: {gpu.name}, sm_{gpu.capability}, {gpu.memory / 2**30:.1f} GiB")
