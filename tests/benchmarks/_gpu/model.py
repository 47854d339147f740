"""A small language model in PyTorch, with a training step and a generating step on random tokens."""

import torch
from torch import nn
from torch.nn import functional

VOCABULARY, HEAD_WIDTH = 8192, 64


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.project = nn.Linear(width, width)
        layers = nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        self.feed_forward = nn.Sequential(*layers)

    def forward(self, x, past=None):
        """With `past`, the keys and values of earlier tokens, `x` is one new token."""
        query, *seen = self.attend(x).unflatten(-1, (3, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        if past:
            seen = [torch.cat(pair, dim=2) for pair in zip(past, seen, strict=True)]
        attended = functional.scaled_dot_product_attention(query, *seen, is_causal=not past)
        x = x + self.project(attended.transpose(1, 2).flatten(2))
        return x + self.feed_forward(x), seen


class Model(nn.Module):
    def __init__(self, width, layers):
        super().__init__()
        self.embed, self.predict = nn.Embedding(VOCABULARY, width), nn.Linear(width, VOCABULARY)
        self.blocks = nn.ModuleList(Block(width) for _ in range(layers))

    def forward(self, tokens, cache=None):
        x, new_cache = self.embed(tokens), []
        for block, past in zip(self.blocks, cache or [None] * len(self.blocks), strict=True):
            x, seen = block(x, past)
            new_cache.append(seen)
        return self.predict(x), new_cache


def steps(device, dtype, *, width, layers, batch, context):
    """Each step ends by reading a value back, which waits for the device."""
    model = Model(width, layers).to(device)
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-5)
    tokens = torch.randint(VOCABULARY, (batch, context + 1), device=device)

    def train():
        with torch.autocast(device, dtype):
            loss = functional.cross_entropy(model(tokens[:, :-1])[0].flatten(0, 1), tokens[:, 1:].flatten())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.item()

    @torch.no_grad()
    def generate():
        with torch.autocast(device, dtype):
            latest, cache = tokens[:, : context // 8], None
            for _ in range(context // 16):
                scores, cache = model(latest, cache)
                latest = scores[:, -1:].argmax(-1)
        return latest[0].item()

    return {"train": train, "generate": generate}
