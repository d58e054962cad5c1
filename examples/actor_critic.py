"""An advantage actor-critic that learns to balance gymnasium's CartPole.

python -m facade examples/actor_critic.py
"""

import argparse
import statistics

import gymnasium
import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Categorical

CARTS, HORIZON, DISCOUNT = 16, 16, 0.98


def mlp(outputs):
    return nn.Sequential(nn.Linear(4, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    steps = parser.parse_args().steps
    torch.manual_seed(0)

    carts = gymnasium.vector.SyncVectorEnv(
        [lambda: gymnasium.make("CartPole-v1")] * CARTS, autoreset_mode=gymnasium.vector.AutoresetMode.SAME_STEP
    )
    observation, _ = carts.reset(seed=0)
    actor, critic = mlp(2), mlp(1)
    optimizer = torch.optim.Adam([{"params": actor.parameters()}, {"params": critic.parameters(), "lr": 5e-3}], lr=2e-3)
    scheduler = torch.optim.lr_scheduler.PolynomialLR(optimizer, steps, power=2)
    ages, lengths = [0] * CARTS, []

    for step in range(1, steps + 1):
        rollout = []
        for _ in range(HORIZON):
            state = torch.from_numpy(observation)
            with torch.no_grad():
                action = Categorical(logits=actor(state)).sample()
            observation, reward, fell, timed_out, _ = carts.step(action.numpy())
            # Rewards are scaled so that values lie between 0 and 1.
            rollout.append((state, action, torch.tensor(reward * (1 - DISCOUNT)).float(), torch.tensor(fell)))
            for cart, ended in enumerate(fell | timed_out):
                ages[cart] += 1
                if ended:
                    lengths.append(ages[cart])
                    ages[cart] = 0

        states, actions, rewards, falls = map(torch.stack, zip(*rollout, strict=True))
        returns, future = torch.zeros(HORIZON, CARTS), critic(torch.from_numpy(observation)).squeeze(-1).detach()
        for t in reversed(range(HORIZON)):
            future = returns[t] = rewards[t] + DISCOUNT * future * ~falls[t]

        policy, values = Categorical(logits=actor(states)), critic(states).squeeze(-1)
        advantages = returns - values.detach()
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        loss = F.mse_loss(values, returns) - (policy.log_prob(actions) * advantages + 0.01 * policy.entropy()).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        scheduler.step()
        if step % 50 == 0:
            print(f"step {step}: recent episodes last {statistics.mean(lengths[-20:]):.0f}")

    if lengths:
        print(f"episode length: {statistics.mean(lengths[:20]):.0f} -> {statistics.mean(lengths[-20:]):.0f}")


if __name__ == "__main__":
    main()
