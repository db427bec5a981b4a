"""PPO and DQN on farroom's maze, each jitted whole: the fastest peer on a small task.

    python jax_side.py ppo|dqn STEPS SETTINGS_JSON MAZE.npz

It prints the steps a second, without compiling, and the share of late steps that reached the goal.
"""

import json
import sys
import time
from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax, random


def new_network(key, sizes):
    gains = [2**0.5] * (len(sizes) - 2) + [0.01]
    shapes = zip(random.split(key, len(gains)), gains, sizes[:-1], sizes[1:], strict=True)
    orthogonal = jax.nn.initializers.orthogonal
    return [(orthogonal(gain)(k, (m, n)), jnp.zeros(n)) for k, gain, m, n in shapes]


def forward(layers, x):
    for weight, bias in layers[:-1]:
        x = jax.nn.relu(x @ weight + bias)
    return x @ layers[-1][0] + layers[-1][1]


def chosen(values, action):
    return jnp.take_along_axis(values, action[..., None], -1)[..., 0]


def move(maze, place, action):
    """The next place, the tile that the action led to, the reward and whether the episode ended."""
    tile, age = maze.moves[action, place[0]], place[1] + 1
    won = tile == maze.goal
    done = won | (age >= maze.horizon)
    return (jnp.where(done, maze.start, tile), age * ~done), tile, won * 1.0, done


def begin(maze, config, key, iterations, updates, epsilon):
    sizes = [maze.views.shape[1], config.width, config.width, len(maze.moves) + 1]
    layers = new_network(key, sizes)
    rate = optax.linear_schedule(config.learning_rate, 0, iterations * updates)
    clip = optax.clip_by_global_norm(config.max_gradient_norm)
    optimiser = optax.chain(clip, optax.adam(rate, eps=epsilon))
    place = jnp.full(config.copies, maze.start), jnp.zeros(config.copies, int)

    def descend(loss, model, batch):
        layers, state = model
        change, state = optimiser.update(jax.grad(loss)(layers, *batch), state)
        return (optax.apply_updates(layers, change), state), None

    return (layers, optimiser.init(layers)), place, descend


def ppo(maze, config, iterations, key):
    samples = config.copies * config.rollout
    updates = config.epochs * samples // config.batch_size
    model, place, descend = begin(maze, config, key, iterations, updates, 1e-5)

    def loss(layers, seen, action, old, advantage, target):
        outputs = forward(layers, seen)
        log_p = jax.nn.log_softmax(outputs[:, :-1])
        ratio = jnp.exp(chosen(log_p, action) - old)
        clipped = ratio.clip(1 - config.clip, 1 + config.clip)
        losses = config.value_weight * (outputs[:, -1] - target) ** 2
        losses += config.entropy_weight * (jnp.exp(log_p) * log_p).sum(1)
        return (losses - jnp.minimum(ratio * advantage, clipped * advantage)).mean()

    def iterate(carry, key):
        model, place = carry

        def act(place, key):
            seen = maze.views[place[0]]
            outputs = forward(model[0], seen)
            action = random.categorical(key, outputs[:, :-1])
            old = chosen(jax.nn.log_softmax(outputs[:, :-1]), action)
            place, _, reward, done = move(maze, place, action)
            return place, (seen, action, old, outputs[:, -1], reward, done)

        def look_back(later, step):
            value, reward, done = step
            ahead = later[0] + config.gae_lambda * later[1]
            advantage = reward + config.discount * ~done * ahead - value
            return (value, advantage), advantage

        keys = random.split(key, config.rollout + config.epochs)
        place, (*taken, value, reward, done) = lax.scan(act, place, keys[config.epochs :])
        last = forward(model[0], maze.views[place[0]])[:, -1]
        _, advantage = lax.scan(look_back, (last, 0 * last), (value, reward, done), reverse=True)
        normalised = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        fields = [x.reshape(samples, *x.shape[2:]) for x in (*taken, normalised, advantage + value)]
        order = jax.vmap(lambda key: random.permutation(key, samples))(keys[: config.epochs])
        model, _ = lax.scan(
            lambda model, rows: descend(loss, model, [field[rows] for field in fields]),
            model,
            order.reshape(updates, -1),
        )
        return (model, place), reward.mean()

    return lax.scan(iterate, (model, place), random.split(key, iterations))


def dqn(maze, config, iterations, key):
    """Double and dueling, with n-step targets and advantage learning, as farroom's is."""
    copies, rollout, n = config.copies, config.rollout, config.n_step
    updates = round(config.replay_ratio * rollout * copies / config.batch_size)
    model, place, descend = begin(maze, config, key, iterations, updates, 1e-8)
    slots = config.capacity // copies // rollout * rollout
    frames, flat = jnp.zeros((slots, copies, maze.views.shape[1])), jnp.zeros((slots, copies))
    replay = (frames, frames, flat.astype(int), flat, flat.astype(bool))

    def q_values(layers, seen):
        outputs = forward(layers, seen)
        return outputs[:, -1:] + outputs[:, :-1] - outputs[:, :-1].mean(1, keepdims=True)

    def loss(layers, seen, action, target):
        return ((chosen(q_values(layers, seen), action) - target) ** 2).mean() / 2

    def iterate(carry, inputs):
        (model, place, replay), (number, key) = carry, inputs
        target_layers = model[0]
        fallen = jnp.minimum(1, number / (config.epsilon_share * iterations))
        epsilon = 1 - fallen * (1 - config.final_epsilon)

        def act(place, draws):
            seen, any_action = maze.views[place[0]], (draws[1] * len(maze.moves)).astype(int)
            action = jnp.where(draws[0] < epsilon, any_action, q_values(model[0], seen).argmax(1))
            place, tile, reward, done = move(maze, place, action)
            return place, (seen, maze.views[tile], action, reward, done)

        acting, slot_key, copy_key = random.split(key, 3)
        place, steps = lax.scan(act, place, random.uniform(acting, (rollout, 2, copies)))
        write = partial(
            lax.dynamic_update_slice_in_dim, start_index=number * rollout % slots, axis=0
        )
        replay = tuple(map(write, replay, steps))
        newest, shape = (number + 1) * rollout - n + 1, (updates, config.batch_size)
        firsts = random.randint(slot_key, shape, jnp.maximum(0, newest + n - 1 - slots), newest)

        def learn(model, at):
            first, copy = at
            window = (first + jnp.arange(n)[:, None]) % slots
            seen, action = replay[0][window[0], copy], replay[2][window[0], copy]
            rewards, ends = replay[3][window, copy], replay[4][window, copy]
            within = ends.cumsum(0) - ends == 0
            reward, taken = config.discount ** jnp.arange(n) @ (rewards * within), within.sum(0)
            after = replay[1][(first + taken - 1) % slots, copy]
            value = chosen(q_values(target_layers, after), q_values(model[0], after).argmax(1))
            now = q_values(target_layers, seen)
            target = reward + config.discount**taken * (reward == 0) * value
            target -= config.action_gap * (now.max(1) - chosen(now, action))
            return descend(loss, model, (seen, action, target))

        model, _ = lax.scan(learn, model, (firsts, random.randint(copy_key, shape, 0, copies)))
        return (model, place, replay), steps[3].mean()

    inputs = jnp.arange(iterations), random.split(key, iterations)
    (model, _, _), rewards = lax.scan(iterate, (model, place, replay), inputs)
    return model, rewards


if __name__ == "__main__":
    name, steps, settings, tables = sys.argv[1:]
    config = SimpleNamespace(**json.loads(settings))
    maze = SimpleNamespace(**{key: jnp.asarray(table) for key, table in np.load(tables).items()})
    iterations = int(steps) // (config.copies * config.rollout)
    train = partial({"ppo": ppo, "dqn": dqn}[name], maze, config, iterations)
    compiled = jax.jit(train).lower(random.key(0)).compile()
    started = time.perf_counter()
    _, rewards = jax.block_until_ready(compiled(random.key(0)))
    rate = iterations * config.copies * config.rollout / (time.perf_counter() - started)
    print(rate, rewards[-len(rewards) // 10 :].mean())
