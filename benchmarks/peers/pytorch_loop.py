"""Time a bare PyTorch loop of Double DQN updates on images that are already stacked and on the device."""

import copy

import torch
from timing import Job, read_job, report
from torch import nn

LAYERS = {"atari": ((32, 8, 4), (64, 4, 2), (64, 3, 1)), "minatar": ((16, 3, 1),)}
SHAPES = {"atari": (4, 84, 84), "minatar": (4, 10, 10)}
ROWS = 5_000


def make_network(job: Job) -> nn.Module:
    layers, channels = [], SHAPES[job["images"]][0]
    for filters, size, stride in LAYERS[job["images"]]:
        layers += [nn.Conv2d(channels, filters, size, stride), nn.ReLU()]
        channels = filters
    (width,), features = job["hidden"], nn.Sequential(*layers, nn.Flatten())
    inputs = features(torch.zeros(1, *SHAPES[job["images"]])).shape[1]
    return nn.Sequential(features, nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, job["actions"]))


def main(job: Job) -> None:
    torch.set_num_threads(job["threads"])
    device = torch.device(job["device"])
    layout = torch.channels_last if job["channels_last"] else torch.contiguous_format
    online = make_network(job).to(device, memory_format=layout)
    target, adam = copy.deepcopy(online), torch.optim.Adam(online.parameters(), fused=True)
    images = torch.randint(256, (ROWS + 1, *SHAPES[job["images"]]), dtype=torch.uint8, device=device)
    images = images.contiguous(memory_format=layout)
    actions, rewards = torch.randint(job["actions"], (ROWS, 1), device=device), torch.rand(ROWS, 1, device=device)

    def train(updates: int) -> int:
        for _ in range(updates):
            rows = torch.randint(ROWS, (job["batch_size"],), device=device)
            now, then = images[rows] / 255, images[rows + 1] / 255
            with torch.autocast(device.type, torch.bfloat16, enabled=job["bfloat16"]):
                with torch.no_grad():
                    wanted = rewards[rows] + 0.99 * target(then).gather(1, online(then).argmax(1, keepdim=True))
                loss = nn.functional.mse_loss(online(now).gather(1, actions[rows]).float(), wanted.float())
            adam.zero_grad()
            loss.backward()
            adam.step()
        loss.item()  # Waits for a GPU.
        return updates

    train(job["updates"])
    report(lambda: train(job["updates"]), job["seconds"])


if __name__ == "__main__":
    main(read_job())
