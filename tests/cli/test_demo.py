import shlex
from pathlib import Path


def test_the_demo_finds_its_bricks_twice_and_its_commands_work(run):
    hits = run("demo --json").json
    assert sum(hit["metadata"]["red_brick"] >= 15 for hit in hits) >= len(hits) - 1 >= 10
    assert all(abs(100 * hit["coverage"][0] - hit["metadata"]["red_brick"]) < 8 for hit in hits)
    assert Path("emdex-demo/demo/hits.png").exists()

    Path("emdex-demo").rename("moved here")
    lines = run("demo --data", "moved here").out.splitlines()
    assert shlex.split(lines[-1])[1:] == ["serve", "--data", "moved here"]
    plain, search = (line for line in lines if " search " in line)
    found = run("", *shlex.split(plain)[1:], "--json").json
    assert all(hit["metadata"]["red_brick"] >= 15 for hit in found)
    assert run("", *shlex.split(search)[1:], "--json").json == hits
    assert run("jobs --json --data", "moved here").json[0]["added"] == 0


def test_the_demo_leaves_a_collection_of_that_name_alone(run, photos):
    run("index demo photos --data mine")
    assert "a collection of yours" in run("demo --data mine").err
    assert run("collections show demo --data mine --json").json["images"] == 4
