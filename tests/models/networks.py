"""Models that can be imported by name, as those that are saved must be."""

import numpy as np
import torch
from sklearn.base import BaseEstimator, RegressorMixin


class Layers(torch.nn.Module):
    def __init__(self, outputs=2):
        super().__init__()
        torch.manual_seed(0)
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(3, 8), torch.nn.BatchNorm1d(8), torch.nn.Linear(8, outputs)
        )

    def forward(self, x):
        out = self.layers(x)
        return out.softmax(-1) if out.shape[1] > 1 else out


class ByTown(RegressorMixin, BaseEstimator):
    """It holds a torch module and pandas objects once it is fitted."""

    def fit(self, x, y):
        self.layers_, self.means_, self.rows_ = Layers(1).eval(), y.groupby(x["town"]).mean(), x[:2]
        return self

    def predict(self, x):
        numbers = torch.tensor(x[["a", "b", "c"]].to_numpy(np.float32))
        means = x["town"].map(self.means_).to_numpy(float)
        return means + self.layers_(numbers).detach().numpy()[:, 0]
