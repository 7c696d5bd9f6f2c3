"""Train a recurrent network in JAX on a context-dependent task, with batches drawn inside `lax.scan`.

python examples/jax_rnn.py [--quick]
"""

import argparse
import time

import jax
import jax.numpy as jnp
import numpy as np
from jax.example_libraries import optimizers

import neurogym_fast as ngym
from neurogym_fast.jax import batch_fn

TASK, SETTINGS = "ContextDecisionMaking-v0", {"use_expl_context": True, "timing": {"delay": 300}}
UNITS, STEPS_PER_CALL = 64, 100
Weights = dict[str, jax.Array]


def first_weights(inputs: int, actions: int) -> Weights:
    into, out = jax.random.split(jax.random.key(0))
    return {
        "input": 0.5 * jax.random.normal(into, (inputs, UNITS)),
        "recurrent": 0.5 * jnp.eye(UNITS),
        "bias": jnp.zeros(UNITS),
        "readout": 0.1 * jax.random.normal(out, (UNITS, actions)),
    }


def scores(weights: Weights, ob: jax.Array) -> jax.Array:
    """Run rate units with a time constant of two steps, and score each step, trial and action."""

    def step(rates: jax.Array, drive: jax.Array) -> tuple[jax.Array, jax.Array]:
        rates = (rates + jax.nn.relu(drive + rates @ weights["recurrent"])) / 2
        return rates, rates

    drive = ob @ weights["input"] + weights["bias"]
    return jax.lax.scan(step, jnp.zeros_like(drive[0]), drive)[1] @ weights["readout"]


def loss(weights: Weights, ob: jax.Array, gt: jax.Array, importance: jax.Array) -> jax.Array:
    right = jnp.take_along_axis(jax.nn.log_softmax(scores(weights, ob)), gt[..., None], -1)[..., 0]
    return -(importance * right).sum() / importance.sum()


def prepare(batch: ngym.TrialBatch) -> tuple[np.ndarray, ...]:
    return batch.ob, batch.gt, batch.loss_weights({"decision": 10})


def main(calls: int) -> None:
    env = ngym.make(TASK, **SETTINGS)
    next_batch = batch_fn(ngym.TrialDataset(env, batch_size=64, length=14, seed=0), prepare)
    start, update, weights_of = optimizers.adam(5e-3)

    def learn(state: optimizers.OptimizerState, number: jax.Array) -> tuple:
        value, gradients = jax.value_and_grad(loss)(weights_of(state), *next_batch())
        return update(number, optimizers.clip_grads(gradients, 1.0), state), value

    train = jax.jit(lambda state, numbers: jax.lax.scan(learn, state, numbers))
    state, began = (
        start(first_weights(env.observation_space.shape[0], env.action_space.n)),
        time.perf_counter(),
    )
    for numbers in np.arange(calls * STEPS_PER_CALL).reshape(calls, -1):
        state, losses = train(state, numbers)
        print(f"batch {numbers[-1] + 1}: loss {losses.mean():.3f}")
    print(f"Training took {time.perf_counter() - began:.1f} s.")

    test = ngym.sample_trials(env, 4000, seed=1)
    for context, share in test.accuracy(scores(weights_of(state), test.ob), by="context").items():
        print(f"context {context}: {share:.1%} correct")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="train briefly")
    main(4 if parser.parse_args().quick else 20)
