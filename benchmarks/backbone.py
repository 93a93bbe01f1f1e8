"""Measure a backbone's speed, frozen and while it is fine-tuned.

python benchmarks/backbone.py [NAME]                 # on one core
python benchmarks/backbone.py [NAME] --fine-tuning   # on a GPU, if there is one
"""

import argparse
import os
import time
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.transforms import v2

from causalrep.core.training import NetworkSettings, TrainSettings
from causalrep.nn.backbone import Backbone, augment_photos
from causalrep.nn.predictor import Network
from causalrep.train.loop import Descent


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("name", nargs="?")
    parser.add_argument("--fine-tuning", action="store_true")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--steps", type=int, default=30)
    given = parser.parse_args()
    torch.set_num_threads(1)
    if given.fine_tuning:
        time_fine_tuning(given.name or "microsoft/resnet-50", given.batch, given.steps)
    else:
        time_frozen(given.name or "facebook/dinov2-small")


def time_frozen(name: str) -> None:
    """Print images a second on one core by batch size, and where the time goes."""
    os.environ["CAUSALREP_DEVICE"] = "cpu"
    backbone = Backbone.pretrained(name)
    images = torch.rand(16, 3, 224, 224)
    backbone(images[:1])
    rates = {}
    for batch in (1, 4, 16):
        start = time.process_time()
        for chunk in images.split(batch):
            backbone(chunk)
        rates[batch] = len(images) / (time.process_time() - start)
    for batch, rate in rates.items():
        print(f"batch {batch}: {rate:.2f} images a second, {rate / rates[16]:.2f}× batch 16")

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        backbone(images[:1])
    events = sorted(profile.key_averages(), key=lambda event: -event.self_cpu_time_total)
    total = sum(event.self_cpu_time_total for event in events)
    for event in events[:3]:
        print(f"{event.key}: {event.self_cpu_time_total / total:.0%} of the time")


def time_fine_tuning(name: str, batch: int, steps: int) -> None:
    """Print the time of a training step, and of its augmentation beside a loop over images."""
    pixels = torch.randint(256, (batch, 3, 224, 224), dtype=torch.uint8)
    classes = torch.randint(7, (batch,))
    settings = NetworkSettings(hidden=[], trunk="features", backbone=name, augment=True)
    network = Network.around(pixels.numpy(), 7, settings).train()
    descent = Descent(network, TrainSettings(optimiser="sgd"), {})
    images = network.scale(pixels)
    one_at_a_time = v2.Compose(
        [
            v2.RandomResizedCrop(224, scale=(0.7, 1.0)),
            v2.RandomHorizontalFlip(),
            v2.ColorJitter(0.3, 0.3, 0.3, 0.3),
            v2.RandomGrayscale(),
        ]
    )

    def train_step() -> Tensor:
        descent.step(functional.cross_entropy(network(pixels), classes), 0.001)
        return next(network.parameters())

    step = seconds(train_step, steps)
    batched = seconds(lambda: augment_photos(images), steps)
    looped = seconds(lambda: torch.stack([one_at_a_time(image) for image in images]), steps)
    print(f"a step on {images.device}: {1000 * step:.1f} ms, {batch / step:,.0f} images a second")
    print(f"augmentation: {batched / step:.0%} of a step")
    print(f"torchvision's, image by image: {looped / batched:.1f}× as long")


def seconds(work: Callable[[], Tensor], repeats: int) -> float:
    """Return the median time of `work`. Reading its result waits for a GPU to finish."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work().sum().item()
        times.append(time.perf_counter() - start)
    return torch.tensor(times[1:]).median().item()


if __name__ == "__main__":
    main()
