"""Images a second through a backbone on one core, by batch size, and where the time goes.

python benchmarks/backbone.py [NAME]
"""

import sys
import time

import torch

from causalrep.nn.backbone import Backbone

IMAGES = 16


@torch.inference_mode()
def rate(backbone: Backbone, batch: int) -> float:
    images = torch.rand(IMAGES, 3, 224, 224)
    start = time.process_time()
    for chunk in images.split(batch):
        backbone(chunk)
    return IMAGES / (time.process_time() - start)


@torch.inference_mode()
def main(name: str = "facebook/dinov2-small") -> None:
    torch.set_num_threads(1)
    backbone, image = Backbone.pretrained(name), torch.rand(1, 3, 224, 224)
    backbone(image)
    rates = {batch: rate(backbone, batch) for batch in (1, 4, 16)}
    for batch, value in rates.items():
        print(f"batch {batch}: {value:.2f} images a second, {value / rates[16]:.2f}× batch 16")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        backbone(image)
    events = sorted(profile.key_averages(), key=lambda event: -event.self_cpu_time_total)
    total = sum(event.self_cpu_time_total for event in events)
    for event in events[:3]:
        print(f"{event.key}: {event.self_cpu_time_total / total:.0%} of the time")


if __name__ == "__main__":
    main(*sys.argv[1:])
