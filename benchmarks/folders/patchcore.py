"""anomalib's PatchCore on the images of ``good_only``, with its own sizes, layers and coreset."""

import torch
from PIL import Image
from sklearn.metrics import roc_auc_score
from torchvision.transforms import v2

from benchmarks.folders.deploying import GOOD, QUARTER, good_split
from benchmarks.folders.sets import Encoder, Images, Rows

BACKBONE, CORESET = "wide_resnet50_2", 0.1
PREPARE = v2.Compose(
    [
        *(v2.ToImage(), v2.Resize((256, 256)), v2.ToDtype(torch.float32, scale=True)),
        v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ]
)


@torch.no_grad()
def patchcore(images: Images, encode: Encoder, seed: int) -> Rows:
    if images.name not in GOOD:
        return
    from anomalib.models.image.patchcore.torch_model import PatchcoreModel

    def read(row: int) -> torch.Tensor:
        return PREPARE(Image.open(images.files[row]).convert("RGB"))[None]

    torch.manual_seed(seed)
    (good, is_bad), model = good_split(images, seed), PatchcoreModel(["layer2", "layer3"], BACKBONE)
    for row in good:
        model.train()(read(row))
    model.subsample_embedding(CORESET)
    others = [row for row in range(len(is_bad)) if row not in good][::QUARTER]
    scores = [float(model.eval()(read(row)).pred_score) for row in others]
    yield {"case": "quarter", "auroc": roc_auc_score(is_bad[others], scores)}
