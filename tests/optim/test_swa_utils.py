import pytest

from facade.runtime import tiers
from tests.optim.problems import parameters
from tests.oracle import agree, sample


@pytest.mark.parametrize(
    "options",
    [
        lambda swa: {},
        lambda swa: dict(avg_fn=swa.get_ema_avg_fn(0.5), use_buffers=True),
        lambda swa: dict(multi_avg_fn=swa.get_ema_multi_avg_fn(0.9)),
        lambda swa: dict(multi_avg_fn=swa.get_swa_multi_avg_fn()),
    ],
)
def test_averages_and_refreshed_statistics_match(options):
    def program(lib):
        swa, model = lib.optim.swa_utils, lib.nn.BatchNorm1d(2)
        averaged = swa.AveragedModel(model, **options(swa)).eval()
        batches = [(sample(lib, 4, 2, seed=seed), None) for seed in range(3)]
        for batch, _ in batches:
            model(batch)
            model.weight.data += batch[0]
            averaged.update_parameters(model)
        state = {name: tensor.clone() for name, tensor in averaged.state_dict().items()}
        swa.update_bn(batches, averaged)
        return state, averaged(batches[0][0]), averaged.module.momentum

    with tiers.forced("host"):
        agree(program)


@pytest.mark.parametrize("options", [(4, "cos"), (3, "linear"), (0, "cos")])
def test_swalr_matches(options):
    def program(lib):
        optimizer = lib.optim.SGD(parameters(lib), lr=1.0)
        scheduler, rates = lib.optim.swa_utils.SWALR(optimizer, 0.1, *options), []
        for _ in range(6):
            rates += scheduler.get_last_lr()
            optimizer.step()
            scheduler.step()
        return rates, sorted(scheduler.state_dict())

    agree(program)
