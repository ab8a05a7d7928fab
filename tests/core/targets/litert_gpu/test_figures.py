"""The totals of the real accelerator of ai-edge-litert 2.4.1 on lavapipe 26.2, in fp16: as textures, and as buffers."""

import lzma

import pytest

import tensorplan as tp
from shared_data import SHARED

pytestmark = pytest.mark.shared

MEASURED = {
    "corpus/tflite/attention_einsum_int16": (409_600, 409_600),
    "corpus/tflite/blazeface_full_sparse": (5_359_648, 2_427_904),
    "corpus/tflite/blazeface_short_fp16": (2_001_920, 643_072),
    "corpus/tflite/conformer": (45_685_440, 20_161_920),
    "corpus/tflite/deeplabv3_mnv2_dm05_uint8": (43_771_864, 15_760_224),
    "corpus/tflite/if_branches": (121_216, 106_496),
    "corpus/tflite/micro_speech": (27_616, 23_680),
    "corpus/tflite/mlperf_ad_int8": (1_808, 1_536),
    "corpus/tflite/mlperf_kws_int8": (36_096, 32_000),
    "corpus/tflite/mlperf_resnet_int8": (155_824, 98_304),
    "corpus/tflite/mlperf_vww_int8": (394_512, 147_456),
    "corpus/tflite/mobilenet_v1_224_uint8": (7_377_920, 2_408_448),
    "corpus/tflite/mobilenet_v2_224_uint8": (9_847_344, 3_512_320),
    "corpus/tflite/qwen_fc_int4": (4_096, 4_096),
    "corpus/tflite/toy_llm_kv_cache": (325_736, 208_000),
    "corpus/tflite/wakeword_okay_nabu": (22_360, 11_808),
    "corpus/tflite/while_loop": (68, 68),
    "cases/split/attention_int8": (753_408, 652_288),
    "cases/split/conv1d_reshaped": (745_032, 576_000),
    "cases/split/conv1d_wide": (736_072, 512_000),
    "cases/split/dynamic_range": (23_961_600, 22_118_400),
    "cases/split/group_norm_decoder": (29_878_336, 14_155_840),
    "cases/split/instance_norm": (12_976_192, 9_437_248),
}


def totals(path):
    problems = (tp.load(path, target="litert-gpu", storage=storage) for storage in ("texture-2d", "buffer"))
    return tuple(tp.compare(problem, strategies=["runtime"]).runtime_total for problem in problems)


@pytest.mark.parametrize("model", MEASURED)
def test_totals(model):
    assert totals(SHARED / f"{model}.tflite") == MEASURED[model]


def test_whispers_encoder(tmp_path):
    path = tmp_path / "whisper.tflite"
    path.write_bytes(lzma.decompress((SHARED / "cases/split/whisper_tiny_encoder.tflite.xz").read_bytes()))
    assert totals(path) == (78_120_000, 57_456_000)
    assert tp.load(path, target="litert-gpu").delegation.on_cpu == ()
    mended = tp.fit(path, device="adreno-650", precision="fp16", budget=80_000_000)
    assert (len(mended.before.problem.delegation.on_cpu), mended.after.problem.delegation.on_cpu) == (202, ())


@pytest.mark.parametrize(
    ("model", "left"),
    [("blazeface_full_sparse", 229), ("conformer", 38), ("toy_llm_kv_cache", 66), ("wakeword_okay_nabu", 19)],
)
def test_operators_on_the_cpu(model, left):
    assert len(tp.load(SHARED / f"corpus/tflite/{model}.tflite", target="litert-gpu").delegation.on_cpu) == left
