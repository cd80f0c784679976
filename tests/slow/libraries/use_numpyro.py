import jax
import numpy as np
import numpyro
from numpyro.distributions import Normal
from numpyro.infer import MCMC, NUTS


def model():
    numpyro.sample("y", Normal(numpyro.sample("mean", Normal(0, 1)), 1), obs=np.full(9, 2.0))


chain = MCMC(NUTS(model), num_warmup=100, num_samples=400, progress_bar=False)
chain.run(jax.random.PRNGKey(0))
assert abs(chain.get_samples()["mean"].mean() - 1.8) < 0.15
