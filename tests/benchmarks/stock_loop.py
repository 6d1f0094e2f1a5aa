"""The yardstick: the same network, trained the way a torch tutorial would."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

BATCH_SIZE = 64


def build_network(n_in, hidden, n_out):
    layers = []
    for width in hidden:
        layers += [nn.Linear(n_in, width), nn.ReLU(), nn.BatchNorm1d(width)]
        n_in = width
    return nn.Sequential(*layers[:-1], nn.Linear(n_in, n_out))


def fit_stock(x, y, n_classes, hidden, epochs, class_weight=None, device="cpu", seed=0):
    """Train on x [row, feature] and y [row]; `n_classes=0` regresses. Returns it in eval mode."""
    torch.manual_seed(seed)
    network = build_network(x.shape[1], hidden, n_classes or 1).to(device)
    if n_classes:
        targets = torch.tensor(y, dtype=torch.long)  # [row]
        if class_weight is not None:
            class_weight = torch.tensor(class_weight, dtype=torch.float32, device=device)  # [class]
        loss = nn.CrossEntropyLoss(weight=class_weight)
    else:
        targets = torch.tensor(y, dtype=torch.float32)[:, None]  # [row, 1]
        loss = nn.MSELoss()
    rows = TensorDataset(torch.tensor(x, dtype=torch.float32), targets)
    # BatchNorm raises on a last batch of one row.
    loader = DataLoader(rows, BATCH_SIZE, shuffle=True, drop_last=len(x) % BATCH_SIZE == 1)
    optimiser = torch.optim.Adam(network.parameters())
    for _ in range(epochs):
        for inputs, target in loader:
            optimiser.zero_grad()
            loss(network(inputs.to(device)), target.to(device)).backward()
            optimiser.step()
    return network.eval()
