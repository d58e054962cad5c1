"""Trains a small convolutional network on scikit-learn's 8x8 digits. Apart from the import, this is PyTorch code."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import trange

import facade as torch
from facade import nn

EPOCHS, BATCH_SIZE = 40, 64

torch.manual_seed(0)
digits = load_digits()
parts = train_test_split(digits.images[:, None] / 16, digits.target, random_state=0, stratify=digits.target)
train_images, test_images = (torch.tensor(part, dtype=torch.float32) for part in parts[:2])
train_labels, test_labels = (torch.tensor(part) for part in parts[2:])

model = nn.Sequential(
    nn.Conv2d(1, 32, 3, padding=1),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Dropout(0.2),
    nn.Linear(32 * 4 * 4, 128),
    nn.ReLU(),
    nn.Linear(128, 10),
)
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
criterion = nn.CrossEntropyLoss()

progress = trange(EPOCHS, desc="training", unit="epoch")
for _ in progress:
    order = torch.randperm(len(train_images))
    for start in range(0, len(order) - BATCH_SIZE + 1, BATCH_SIZE):
        batch = order[start : start + BATCH_SIZE]
        optimizer.zero_grad()
        loss = criterion(model(train_images[batch]), train_labels[batch])
        loss.backward()
        optimizer.step()
    progress.set_postfix(loss=f"{loss.item():.4f}")

model.eval()
with torch.no_grad():
    accuracy = (model(test_images).argmax(dim=1) == test_labels).float().mean().item()
print(f"held-out accuracy: {accuracy:.2%} on {len(test_labels)} images")
