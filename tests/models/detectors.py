"""Detectors with seeded random weights, each with the steps that pick its boxes."""

from typing import Any


def _calibrated(network: Any, run: Any, side: int) -> Any:
    """Without measured statistics, the activations of an untrained network shrink to nothing, and all scores tie."""
    import torch

    network.eval()
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.train()
    blocks = torch.rand(8, 3, 8, 8).repeat_interleave(side // 8, 2).repeat_interleave(side // 8, 3)
    run(0.8 * blocks + 0.2 * torch.rand(blocks.shape))
    return network.eval()


def _module(forward: Any, **layers: Any) -> Any:
    import torch

    made = torch.nn.ModuleDict(layers)
    made.forward = forward
    return made


def ssdlite() -> Any:
    import torchvision

    # A trained network keeps few boxes of most classes. This threshold makes an untrained one do so too.
    network = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights=None, weights_backbone=None, score_thresh=0.05, detections_per_img=30
    )
    return _calibrated(network, network, 320)


def yolo() -> Any:
    """Split blocks, a pyramid of pools, a path up and down, boxes as distributions, and suppression by class."""
    import torch
    import torchvision
    from torch import nn

    def unit(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> Any:
        return nn.Sequential(
            nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs), nn.SiLU()
        )

    def split_block(inputs: int, width: int) -> Any:
        enter, inner, leave = unit(inputs, width), unit(width // 2, width // 2, 3), unit(width * 3 // 2, width)

        def forward(x: Any) -> Any:
            kept, worked = enter(x).chunk(2, 1)
            return leave(torch.cat([kept, worked, worked + inner(worked)], 1))

        return _module(forward, enter=enter, inner=inner, leave=leave)

    bins, classes = 16, 20
    fine = nn.Sequential(unit(3, 16, 3, 2), unit(16, 32, 3, 2), split_block(32, 32), unit(32, 64, 3, 2))
    coarse = nn.Sequential(unit(64, 128, 3, 2), split_block(128, 128))
    pooled, up, down = unit(384, 128), split_block(192, 64), unit(64, 64, 3, 2)
    heads = nn.ModuleList(
        nn.Sequential(unit(width, 64, 3), nn.Conv2d(64, 4 * bins + classes, 1)) for width in (64, 192)
    )

    def features(image: Any) -> Any:
        near = fine(image)
        far = coarse(near)
        once = nn.functional.max_pool2d(far, 5, 1, 2)
        far = pooled(torch.cat([far, once, nn.functional.max_pool2d(once, 5, 1, 2)], 1))
        near = up(torch.cat([near, nn.functional.interpolate(far, scale_factor=2.0)], 1))
        return heads[0](near), heads[1](torch.cat([far, down(near)], 1))

    def forward(image: Any) -> Any:
        boxes, scores = [], []
        for stride, level in zip((8, 16), features(image), strict=True):
            rows, columns = torch.meshgrid(torch.arange(level.shape[2]), torch.arange(level.shape[3]), indexing="ij")
            centres = torch.stack([columns, rows], -1).reshape(-1, 2) + 0.5
            sides, logits = level[0].flatten(1).T.split([4 * bins, classes], 1)
            reach = sides.reshape(-1, 4, bins).softmax(-1) @ torch.arange(bins, dtype=torch.float32)
            boxes.append(torch.cat([centres - reach[:, :2], centres + reach[:, 2:]], 1) * stride)
            scores.append(logits.sigmoid())
        best, labels = torch.cat(scores).max(1)
        is_found = best > 0.7
        found, best, labels = torch.cat(boxes)[is_found], best[is_found], labels[is_found]
        kept = torchvision.ops.nms(found + 1000 * labels[:, None], best, 0.5)
        return found[kept], best[kept], labels[kept]

    return _calibrated(
        _module(forward, fine=fine, coarse=coarse, pooled=pooled, up=up, down=down, heads=heads), features, 256
    )


def rt_detr() -> Any:
    """A small RT-DETR of the transformers package, which has deformable attention and picks its queries by TopK."""
    import torch
    import transformers

    backbone = transformers.RTDetrResNetConfig(
        embedding_size=16, hidden_sizes=[16, 32, 48, 64], depths=[1] * 4, layer_type="basic", out_indices=[2, 3, 4]
    )
    widths = {"encoder_hidden_dim": 64, "d_model": 64, "encoder_ffn_dim": 128, "decoder_ffn_dim": 128}
    config = transformers.RTDetrConfig(
        backbone_config=backbone,
        freeze_backbone_batch_norms=False,
        encoder_in_channels=[32, 48, 64],
        decoder_in_channels=[64] * 3,
        decoder_layers=2,
        num_queries=30,
        num_labels=20,
        initializer_range=0.1,
        **widths,
    )
    network = transformers.RTDetrForObjectDetection(config)

    def forward(image: Any) -> Any:
        found = network(image)
        scores, places = found.logits.sigmoid().flatten(1).topk(10)
        return found.pred_boxes.gather(1, (places // 20)[..., None].expand(-1, -1, 4)), scores, places % 20

    for name, weights in network.named_parameters():
        # These start as zeros.
        if "bbox_embed" in name or "sampling_offsets.weight" in name or "attention_weights" in name:
            torch.nn.init.normal_(weights, std=0.05)
    return _calibrated(_module(forward, network=network), network, 256)
