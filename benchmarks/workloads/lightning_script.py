"""A script as `stretto run` meets them, whose training takes almost no time."""

import sys

import lightning
import torch


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)

    def training_step(self, batch):
        return self.layer(batch).square().mean()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), float(sys.argv[1]))


model = Model()
trainer = lightning.Trainer(
    max_epochs=1, logger=False, enable_checkpointing=False, enable_progress_bar=False
)
trainer.fit(model, torch.utils.data.DataLoader(torch.ones(8, 4), batch_size=4))
print(f"loss={model.training_step(torch.ones(4)).item()}")
