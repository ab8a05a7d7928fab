from tensorplan_resources import EXAMPLES


def test_the_peak_has_labels_shapes_and_producers_and_the_modules_follow(run):
    printed = run("compare", EXAMPLES[1]).out
    assert "1.25 MiB  up0 / concat, 1×128×128×20, from operator 17 (CONCATENATION)" in printed
    assert ["up0", "3", "2,621,440", "2,097,152", "5,800"] in map(str.split, printed.splitlines())


def test_the_json_has_labels_shapes_and_the_tree_of_modules(run, write):
    answer = run("compare", EXAMPLES[1], "--json").json
    largest, whole = answer["peak"]["tensors"][0], answer["modules"]
    assert (largest["name"], largest["label"], largest["shape"]) == ("up0/concat", "up0 / concat", [1, 128, 128, 20])
    assert (whole["peak_bytes"], whole["children"][0]["name"]) == (answer["peak"]["bytes"], "down0")
    assert run("compare", write("first,last,size\n0,0,8\n"), "--json").json["modules"] is None
