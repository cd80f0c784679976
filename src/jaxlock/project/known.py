"""The packages behind well-known modules. No other name is guessed: it might be a stranger's."""

from jaxlock.record import name_in, normalise

_SAME = """
arviz augmax blackjax brax chex click cloudpickle clu craftax d4rl datasets diffrax dill distrax
einops einshape equinox etils evosax fire flashbax flax folx gym gymnasium gymnax h5py imageio
immutabledict jaxmarl jaxopt jaxtyping jinja2 jmp joblib jraph jumanji lineax matplotlib mctx
mediapy msgpack mujoco natsort navix networkx numba numpyro omegaconf optax optimistix packaging
pandas plotly psutil pydantic pytest regex requests rich rlax safetensors seaborn sentencepiece six
sympy tabulate tensorboard tensorboardX tensorflow termcolor tiktoken tokenizers toolz torch
torchaudio torchvision tqdm transformers tyro wandb xarray xminigrid
dm_control dm_env dm_pix huggingface_hub jax_cfd jax_dataclasses jax_md kfac_jax ml_collections
more_itertools neural_tangents tensorflow_datasets tensorflow_probability typing_extensions
"""
PACKAGES = {name: name.replace("_", "-") for name in _SAME.split()} | {
    "absl": "absl-py",
    "attr": "attrs",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "gin": "gin-config",
    "hydra": "hydra-core",
    "IPython": "ipython",
    "PIL": "pillow",
    "pkg_resources": "setuptools<81",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "tree": "dm-tree",
    "yaml": "pyyaml",
}
NAMES = {*(normalise(name_in(each)) for each in PACKAGES.values()), "dm-haiku", "orbax-checkpoint"}
#: Every line has these, or the tools that install the project bring them.
IN_A_LINE = {"jax", "jaxlib", "flax", "haiku", "optax", "chex", "orbax", "numpy", "scipy", "absl"}
IN_A_LINE |= {"setuptools", "pip"}


def package_of(module: str) -> str:
    """The well-known one, else the module's own name. Only to compare with, never to install."""
    return normalise(name_in(PACKAGES.get(module, module)))


def supplies(package: str, module: str) -> bool:
    """By the names alone, and so only a likelihood."""
    usual = package_of(module).removesuffix("-headless")
    return package.startswith(usual) or f"-{normalise(module)}" in package
