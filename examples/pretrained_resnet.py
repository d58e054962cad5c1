"""Classifies a photograph with a ResNet-18, from Hugging Face. Apart from the import, this is PyTorch code.

python examples/pretrained_resnet.py [photo.jpg]
"""

import sys
from importlib.resources import files

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps

import facade as torch
import facade.nn.functional as F
from facade import nn

REPOSITORY = "timm/resnet18.a1_in1k"
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


class Block(nn.Module):
    def __init__(self, inputs, outputs, stride=1):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        self.downsample = nn.Identity()
        if stride > 1:
            self.downsample = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))

    def forward(self, x):
        return F.relu(self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x))))) + self.downsample(x))


class ResNet18(nn.Module):
    def __init__(self, classes=1000):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(Block(64, 64), Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128, 2), Block(128, 128))
        self.layer3 = nn.Sequential(Block(128, 256, 2), Block(256, 256))
        self.layer4 = nn.Sequential(Block(256, 512, 2), Block(512, 512))
        self.fc = nn.Linear(512, classes)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.bn1(self.conv1(x))), 3, 2, 1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(F.adaptive_avg_pool2d(x, 1).flatten(1))


def pretrained():
    model = ResNet18()
    model.load_state_dict(torch.load(hf_hub_download(REPOSITORY, "model.safetensors")))
    return model.eval()


def photograph(path=None):
    """A batch of one image. By default it is the flower that scikit-learn ships."""
    image = Image.open(path or files("sklearn.datasets.images") / "flower.jpg").convert("RGB")
    pixels = torch.from_numpy(np.array(ImageOps.fit(image, (224, 224)))) / 255
    return ((pixels - torch.tensor(MEAN)) / torch.tensor(STD)).permute(2, 0, 1)[None]


if __name__ == "__main__":
    with torch.no_grad():
        chances, classes = pretrained()(photograph(*sys.argv[1:]))[0].softmax(-1).topk(5)
    for chance, label in zip(chances.tolist(), classes.tolist(), strict=True):
        print(f"ImageNet class {label:3}: {chance:.1%}")
