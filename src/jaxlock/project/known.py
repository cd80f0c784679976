"""The packages behind well-known modules. No other name is guessed: it might be a stranger's."""

_SAME = """
arviz augmax blackjax brax chex clu dill diffrax distrax einops equinox etils evosax fire flashbax
flax gym gymnasium gymnax h5py imageio jaxopt jaxtyping jmp jraph lineax matplotlib mctx mujoco
networkx numba numpyro omegaconf optax optimistix pandas plotly psutil pytest requests rich rlax
seaborn sentencepiece sympy tabulate tensorboard tensorboardX tensorflow termcolor tokenizers toolz
torch torchvision tqdm transformers tyro wandb xarray
"""
PACKAGES = {name: name for name in _SAME.split()} | {
    "absl": "absl-py",
    "cv2": "opencv-python-headless",
    "datasets": "datasets",
    "dm_env": "dm-env",
    "gin": "gin-config",
    "hydra": "hydra-core",
    "IPython": "ipython",
    "jax_md": "jax-md",
    "kfac_jax": "kfac-jax",
    "ml_collections": "ml-collections",
    "neural_tangents": "neural-tangents",
    "PIL": "pillow",
    "pkg_resources": "setuptools<81",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "tensorflow_datasets": "tensorflow-datasets",
    "tensorflow_probability": "tensorflow-probability",
    "tree": "dm-tree",
    "yaml": "pyyaml",
}
#: Every line has these.
IN_A_LINE = {"jax", "jaxlib", "flax", "haiku", "optax", "chex", "orbax", "numpy", "scipy", "absl"}
