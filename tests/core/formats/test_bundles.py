import io
import pickle
import struct
import zipfile

import flatbuffers
import pytest

import tensorplan as tp
from limits import BRIEF
from micro_models import Net, small_cnn
from tensorplan.formats.bundles import MemberError
from tensorplan.graph.model import MappedPart, as_bytes


def chain(path, width):
    net = Net()
    x = net.value([1, width, 2, 2], "x")
    return net.save(path, [x], [net.windowed("CONV_2D", x, depth=1)]).read_bytes()


@pytest.fixture
def small(tmp_path):
    return chain(tmp_path / "small.tflite", 4)


@pytest.fixture
def large(tmp_path):
    return chain(tmp_path / "large.tflite", 8)


def listed(content, spelling="0x{:02x}".format, line_end="\n"):
    rows = (", ".join(map(spelling, content[start : start + 12])) for start in range(0, len(content), 12))
    return f",{line_end}".join(rows)


def zipped(entries, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def litertlm(sections):
    """Each section is its data type, its model_type and its bytes."""
    builder, objects, body = flatbuffers.Builder(), [], b""

    def table(*fields):
        builder.StartObject(len(fields))
        for slot, (kind, value) in enumerate(fields):
            getattr(builder, f"Prepend{kind}Slot")(slot, value, 0)
        return "UOffsetTRelative", builder.EndObject()

    def vector(tables):
        builder.StartVector(4, len(tables), 4)
        for _, each in reversed(tables):
            builder.PrependUOffsetTRelative(each)
        return "UOffsetTRelative", builder.EndVector()

    for data_type, name, content in sections:
        key, text = (("UOffsetTRelative", builder.CreateString(each)) for each in ("model_type", name))
        items, begin = vector([table(key, ("Uint8", 9), table(text))]), 1024 + len(body)
        objects.append(table(items, ("Uint64", begin), ("Uint64", begin + len(content)), ("Uint8", data_type)))
        body += content
    builder.Finish(table(table(vector([])), table(vector(objects)))[1])
    header = bytes(builder.Output())
    return (struct.pack("<8s4IQ", b"LITERTLM", 1, 5, 0, 0, 32 + len(header)) + header).ljust(1024, b"\0") + body


def content_of(path, **options):
    return as_bytes(tp.load(path, **options)._model.content)


@pytest.mark.parametrize(
    "declaration",
    [
        "unsigned char g_model[] = {%s};\nunsigned int g_model_len = 1;",
        'alignas(16) const uint8_t g_model[SIZE] __attribute__((section(".a{b"), aligned(4))) PROGMEM =\r\n{%s,\r\n};',
        "const int other[] = {1, 2, 3, 4, 5, 6, 7, 8, 900};\n// don't {\n/* \" */ static const char g_model[]{ %s };",
        '#include "a.h"\n#if A\n[[gnu::aligned(8)]]\n#endif\nnamespace n { std::array<uint8_t, 9> g_model = {{%s}}; }',
        "\ufeff/* old[] = {0, 0, 0, 0, 84, 70, 76, 51, 0}; */ const unsigned char g_model[] = { // start\n%s};",
    ],
)
def test_an_array_is_found_among_other_code(write, small, declaration):
    problem = tp.load(write(declaration % listed(small), "model.cc"))
    assert (problem._model.content, problem.member, problem.model_suffix) == (small, "g_model", ".tflite")


@pytest.mark.parametrize(
    ("spelling", "line_end"),
    [
        (str, ""),
        (lambda byte: str(byte - 256 * (byte > 127)), " // a, b\r"),
        ("0X{:X}U".format, " /* 1, 2 */\n"),
        ("(char)0{:o}".format, " \\\n"),
        (lambda byte: f"'{chr(byte)}'" if chr(byte) in "TFL3,{}" else f"'\\x{byte:x}'", "\n"),
    ],
)
def test_bytes_may_be_spelled_in_any_way(write, small, spelling, line_end):
    assert content_of(write(f"char m[] = {{{listed(small, spelling, line_end)}}};", "m.h")) == small


def in_words(content, code, spelling):
    padded = content.ljust(-(-len(content) // 8) * 8, b"\0")
    return listed([word for (word,) in struct.iter_unpack(code, padded)], spelling)


def in_strings(content, spelling):
    return "\n".join(f'  "{"".join(map(spelling, content[at : at + 20]))}" // "x"' for at in range(0, len(content), 20))


def as_text(byte):
    named = {10: "\\n", 9: "\\t", 34: '\\"', 63: "\\?", 92: "\\\\"}
    return named.get(byte, chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}")


VENDORS = {
    "words.hh": lambda model: f"const uint32_t m[] = {{{in_words(model, '<I', '0x{:08x}UL'.format)}}};",
    "signed.cxx": lambda model: f"int32_t m[] = {{{in_words(model, '<i', str)}}};",
    "swapped.h": lambda model: f"uint32_t m[] = {{{in_words(model, '>I', hex)}}};",
    "long.h": lambda model: f"uint64_t m[] = {{{in_words(model, '<Q', 'UINT64_C({:#x})'.format)}}};",
    "hex.ino": lambda model: 'char title[] = "abcdTFL3"; char m[] =\n' + in_strings(model, "\\x{:02x}".format) + ";",
    "text.cc": lambda model: f"const char* m = {in_strings(model, as_text)};",
    "bare.inc": lambda model: f"// made by a tool\n#ifndef A\n{listed(model)},\n#endif\n",
    "bytes.hpp": lambda model: f"std::array<std::byte, 9> m{{{listed(model, 'std::byte{{{:#x}}}'.format)}}};",
    "casts.cpp": lambda model: f"char m[] = {{{listed(model, 'static_cast<unsigned char>({})'.format)}}};",
    "pasted.ino": lambda model: f"unsigned char m[] = {{\n  {listed(model)}\n}};".replace(" ", "\u00a0"),
}


@pytest.mark.parametrize("name", VENDORS)
def test_an_array_as_vendors_write_it(write, small, name):
    problem = tp.load(write(VENDORS[name](small), name))
    assert problem._model.content.rstrip(b"\0") == small.rstrip(b"\0")
    assert len(problem._model.content) >= len(small)
    assert problem.member == ("model" if name == "bare.inc" else "m")


@pytest.mark.parametrize(
    ("ending", "complaint"),
    [
        (",\n\n 256};", "line 4: '256' is not a byte"),
        (",\n1 2};", "line 3: '1 2' is not a byte"),
        (",\n#if A\n1,\n#endif\n};", "line 3: '#if A 1' is not a byte"),
        (",,1};", "line 2: '' is not a byte"),
        (", 0x", "no closing brace"),
    ],
)
def test_a_damaged_array_is_refused(write, small, ending, complaint):
    with pytest.raises(tp.InputError, match=f"m.c: 'm': .*{complaint}"):
        tp.load(write(f"/*\n*/ char m[] = {{{listed(small, line_end='')}{ending}", "m.c"))


def test_a_slip_before_the_models_mark_is_reported_with_its_line(write, small):
    with pytest.raises(tp.InputError, match=r"line 2: 'Copy .*' is not a byte"):
        tp.load(write(f"char m[] = {{\nCopy {listed(small)}}};", "m.c"))


@pytest.mark.parametrize(("stray", "skipped"), [(",", 0), ("0x00, }", 0), ("", 1)])
def test_so_is_one_that_moves_the_mark(write, small, stray, skipped):
    with pytest.raises(tp.InputError, match="line 2 has a model's mark, but not as bytes 4 to 7"):
        tp.load(write(f"char m[] = {{\n{stray}{listed(small[skipped:])}}};", "m.c"))


def test_one_of_several_models_is_chosen_by_name(write, small, large):
    source = f"char m[] = {{{listed(large)}}}; char m[] = {{{listed(small)}}};"
    inner = b"\0" * 4 + zipped({"TF_LITE_DECODE": large, "METADATA": "text"}, zipfile.ZIP_STORED)
    entries = {"a/small.tflite": small, "__MACOSX/a/._small.tflite": "fork", "inner.task": inner, "m.h": source}
    path = write(zipped(entries), "bundle.task")
    with pytest.raises(MemberError, match=r"bundle\.task: it holds 4 models.*--member") as caught:
        tp.load(path)
    names = ("a/small.tflite", "inner.task/TF_LITE_DECODE", "m.h/m", "m.h/m#2")
    assert pickle.loads(pickle.dumps(caught.value)).members == tp.load(path, member="small").members == names
    assert [content_of(path, member=name) for name in names] == [small, large, large, small]
    assert content_of(path, member="TF_LITE_DECODE") == large
    for wrong, count in (("other", "none"), ("m.h", "2")):
        with pytest.raises(MemberError, match=f"{count} of its models go by the name"):
            tp.load(path, member=wrong)


def test_a_lone_model_opens_at_once(write, small, tmp_path):
    assert content_of(write(zipped({"labels.txt": "cat", "m.tflite": small}), "one.zip")) == small
    assert content_of(write(small, "web.task")) == small
    assert "no bundle" in tp.load(tmp_path / "small.tflite", member="m").warnings[0]


def test_large_members_are_mapped_where_they_lie(write, small, large, monkeypatch):
    monkeypatch.setattr("tensorplan.graph.model._MOST_BYTES_COPIED", 16)
    sections = litertlm([(4, "tokens", b"abcd"), (3, "tf_lite_embedder", small), (3, "tf_lite_prefill_decode", large)])
    for path in (write(sections, "m.litertlm"), write(zipped({"m.litertlm": sections}, zipfile.ZIP_STORED), "m.zip")):
        problem = tp.load(path, member="tf_lite_prefill_decode")
        assert (type(problem._model.content), len(problem.members)) == (MappedPart, 2)
        assert as_bytes(problem._model.content) == pickle.loads(pickle.dumps(problem))._model.content == large


def test_sweep_diff_fit_and_export_take_a_member(write, small, large, tmp_path):
    cnn = small_cnn(tmp_path / "cnn.tflite").read_bytes()
    old, new = (
        write(zipped({"m.tflite": each, "cnn.tflite": cnn}), f"{len(name)}.task")
        for each, name in ((small, "a"), (large, "bb"))
    )
    assert tp.diff(old, new, member="m").growth == 96
    assert [point.total for point in tp.sweep(old, [("x", 1)], [4, 8], member="m").points] == [96, 192]
    result = tp.fit(old, tmp_path / "fit.tflite", member="cnn", target="micro", time_limit=BRIEF)
    assert result.after.problem.member == "cnn.tflite"
    assert tp.load(result.output, target="micro").given["arena"].total <= result.before.total
    with pytest.raises(tp.ExportError, match=r"must end in \.tflite"):
        tp.fit(old, tmp_path / "fit.task", member="m")


def test_exported_source_opens_again_with_its_plan(small, tmp_path):
    comparison = tp.compare(tp.load(tmp_path / "small.tflite", target="micro"))
    tp.export(comparison.plans, tmp_path / "out.cc", problem=comparison.problem)
    assert tp.load(tmp_path / "out.cc", target="micro").given["arena"].total == comparison.total


def test_damaged_and_oversized_bundles_are_refused(write, small):
    whole, nested = zipped({"m.tflite": small}), zipped({"m.tflite": small})
    for _ in range(8):
        nested = zipped({"z.zip": nested})
    size_field = whole.index(b"PK\1\2") + 24
    for name, content, complaint in [
        ("m.zip", whole[:-30], "cut short"),
        ("m.zip", whole[:size_field] + struct.pack("<I", 3 << 30) + whole[size_field + 4 :], "limit for a zip is 1"),
        ("m.zip", nested, "nested beyond"),
        ("m.zip", zipped({"labels.txt": "cat"}), "holds no"),
        ("m.zip", zipped({"m.tflite": "version https://git-lfs"}), "'m.tflite': this is a Git LFS pointer"),
        ("m.litertlm", litertlm([(3, "m", small)])[:-1], "cut short"),
        ("m.litertlm", litertlm([(3, "m", small)])[:60], "cut short"),
    ]:
        with pytest.raises(tp.InputError, match=f"{name}: .*{complaint}"):
            tp.load(write(content, name))


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("m.ptd", b"\x20\0\0\0FT01", "weights but no graph. Open the .pte"),
        ("m.tflite", b"\x20\0\0\0ET12", "ExecuTorch program"),
        ("m.h5", b"\x89HDF\r\n\x1a\n", "Keras.*TFLiteConverter"),
        ("m.zip", zipped({"config.json": "{}", "model.weights.h5": "w"}), "Keras"),
        ("m.bin", zipped({"m/data.pkl": "p"}), "PyTorch checkpoint.*torch.onnx.export"),
        ("m.pth", b"anything", "PyTorch checkpoint"),
        ("m.pte", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("m.lite", b"\x20\0\0\0TFL3", r"End its name in \.tflite"),
        ("m.h", b"extern const unsigned char g_model[];", "only declares the array"),
        ("m.h", b'INCBIN(model, "m.tflite");', "INCBIN"),
        ("m.h", "char m[] = {1};".encode("utf-16"), "Save it as UTF-8"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_known_file_that_cannot_be_read_is_named(write, name, content, complaint):
    with pytest.raises(tp.InputError, match=f"{name}: .*{complaint}"):
        tp.load(write(content, name))


def test_the_older_compression_is_named(tmp_path):
    from ai_edge_litert import schema_py_generated as schema

    net = Net()
    x = net.value([4], "x")
    net.model.metadata = [schema.MetadataT(name="COMPRESSION_METADATA", buffer=0)]
    with pytest.raises(tp.InputError, match=r"older compression.*before compression"):
        tp.load(net.save(tmp_path / "m.tflite", [x], [x]))


def test_an_unrelated_entry_does_not_stand_in_the_way(write, small):
    archive = io.BytesIO(
        zipped({"run/data.pkl": b"x", "old.zip": b"PK\3\4 cut", "notes.h": b"y" * 99, "m.tflite": small})
    )
    with zipfile.ZipFile(archive, "a", zipfile.ZIP_BZIP2) as more:
        more.writestr("labels.txt", "cat")
    content = bytearray(archive.getvalue())
    content[content.index(b"notes.h") + 7] = 0xFF  # no kind of deflate block
    assert content_of(write(bytes(content), "bundle.zip")) == small
