#!/bin/sh
# Makes an environment with DGL in the given folder. It needs an older Python and PyTorch than the
# other peers. Only conda-forge has a build that imports, and that has LIBXSMM's kernels.
set -eu
folder=$(realpath -m "$1")

if [ -e "$folder" ]; then
    echo "$folder exists already, but has no bin/python" >&2
    exit 1
fi
if ! command -v micromamba >/dev/null; then
    echo "DGL is installed with micromamba, which is absent; the benchmark will run without it." >&2
    exit 0
fi
trap 'rm -rf "$folder"' EXIT
trap 'exit 1' INT TERM

conda() {
    micromamba "$@" --yes --quiet --no-pyc --prefix "$folder" --override-channels -c conda-forge
}

# DGL's own list of dependencies would bring TensorFlow too, so those that it uses are named here.
echo "Installing DGL in $folder"
if conda create python=3.11 "pytorch=2.3.1=cpu_mkl*" "numpy<2" scipy metis=5.1.1 liburing=2.7 \
    "libopenblas=*=openmp*" "libblas=*=*mkl" torchdata=0.7.1 pandas pydantic pyyaml psutil tqdm requests &&
    conda install --no-deps "dgl=2.3.0=py311*"; then
    trap - EXIT
else
    echo "DGL could not be installed here; the benchmark will run without it." >&2
fi
