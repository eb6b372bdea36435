"""A slow planner teaches a fast network: model-predictive control on CartPole."""

import itertools

import outgrow


def plan(observation, env):
    """Try every sequence of three pushes on copies of the simulator, and start on the one that ends most upright."""

    def cost(pushes):
        future = env.fork()
        for push in pushes:
            (_, speed, angle, spin), _, fell, cut, _ = future.step(push)
            if fell or cut:
                break
        return (angle + 0.3 * spin + 0.02 * speed) ** 2

    return min(itertools.product((0, 1), repeat=3), key=cost)[0]


if __name__ == "__main__":
    training = outgrow.train("dagger", env="CartPole-v1", teacher=plan, steps=1500, round_steps=256, eval_share=0)
    print(training)
    print(outgrow.evaluate(training.policy, env="CartPole-v1", episodes=20))
