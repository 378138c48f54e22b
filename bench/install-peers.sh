#!/bin/sh
# Makes an environment with PyTorch, MKL, SciPy, scikit-learn, GraphBLAS and Paddle in the given folder.
# conda-forge's PyTorch is tried first, since PyPI's brings gigabytes of CUDA libraries.
# Nothing is compiled ahead: Python does that for the few modules that are imported.
set -eu
folder=$(realpath -m "$1")
torch=2.14.1
paddle=3.3.1

if [ -e "$folder" ]; then
    echo "$folder exists already, but has no bin/python" >&2
    exit 1
fi
trap 'rm -rf "$folder"' EXIT
trap 'exit 1' INT TERM

echo "Installing the peers in $folder"
if ! { command -v micromamba >/dev/null &&
    micromamba create --yes --quiet --no-pyc --prefix "$folder" --override-channels -c conda-forge \
        python=3.13 "pytorch-cpu=$torch=*mkl*" scipy scikit-learn python-graphblas; }; then
    rm -rf "$folder"
    "${PYTHON:-python3}" -m venv "$folder"
    "$folder/bin/python" -m pip install --no-compile "torch==$torch" scipy scikit-learn \
        python-graphblas "mkl; platform_machine == 'x86_64'"
fi

# Paddle's own MKL clashes with the one that conda-forge's NumPy loads.
"$folder/bin/python" -m venv --without-pip "$folder/paddle"
"$folder/bin/python" -m pip --python "$folder/paddle/bin/python" \
    install --quiet --no-compile "paddlepaddle==$paddle" scipy ||
    echo "Paddle could not be installed here; the benchmark will run without it." >&2
trap - EXIT
