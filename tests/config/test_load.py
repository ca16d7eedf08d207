"""Reading queues.yaml: what it resolves to, and what it is told when it is wrong."""

from hashlib import sha256
from textwrap import indent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rota_model.config import BUILT_IN, ConfigError, load
from rota_schemas.records import AccessList, ChildTemplate, Limit

GOOD = """\
partitions:
  - name: default
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: ML
            resources:
              max: {vcore: 32, memory: 1Gi}
"""


def partition(children="", root="", own=""):
    return f"partitions: [{{{own}queues: [{{name: root, {root}queues: [{children}]}}]}}]"


def queues(*args, **parts):
    return load(partition(*args, **parts)).partitions["default"].queues


def problems(text):
    with pytest.raises(ConfigError) as raised:
        load(text)
    return raised.value.problems


def test_quantities_are_scaled_and_names_lowered():
    found = load(GOOD).partitions["default"].queues
    assert list(found) == ["root", "root.ml"]
    assert found["root.ml"].max == {"vcore": 32_000, "memory": 2**30}
    assert (found["root"].leaf, found["root.ml"].leaf) == (False, True)


def test_defaults_are_resolved():
    found = load("partitions: [{name: DeFault, queues: [{name: a}, {name: b}]}]").partitions["default"]
    assert list(found.queues) == ["root", "root.a", "root.b"]
    assert found.settings.resourceWeights == {"vcore": 1, "memory": 1}
    assert [(step.name, step.create) for rule in found.settings.placementRules for step in rule.chain] == [
        ("provided", False)
    ]
    assert load(BUILT_IN).partitions["default"].queues["root"].submitAcl == AccessList(everyone=True)


@pytest.mark.parametrize("word", ["no", "010", "0x1f", "on", "1e3", "12:30", "2024-01-01"])
def test_yaml_never_changes_a_name_or_a_property(word):
    found = queues(f"{{name: {word}, properties: {{{word}: {word}}}}}")
    assert found[f"root.{word}"].properties == {word: word}


def test_properties_are_inherited_but_fences_and_offsets_are_not():
    found = queues(
        "{name: a, properties: {preemption.policy: Fence, priority.policy: fence, priority.offset: -010},"
        " queues: [{name: x}]}, {name: b, properties: {preemption.policy: disabled}, queues: [{name: x}]}",
        root="properties: {preemption.delay: 1m30s, application.sort.policy: fair, reservation.timeout: .5h}, ",
    )
    a, child = found["root.a"], found["root.a.x"]
    assert (a.preemptionPolicy, a.priorityFence, a.priorityOffset) == ("fence", True, -10)
    assert (child.preemptionPolicy, child.priorityFence, child.priorityOffset) == ("default", False, 0)
    assert (child.preemptionDelay, child.sortPolicy, child.reservationTimeout) == (90e9, "fair", 1800e9)
    assert found["root.b.x"].preemptionPolicy == "disabled"


def test_a_parent_without_a_template_takes_its_parents():
    found = queues("{name: a, parent: yes}, {name: b}", root="childtemplate: {maxapplications: 3}, ")
    assert found["root.a"].template == ChildTemplate(maxApplications=3)
    assert found["root.b"].template is None


def test_partition_limits_become_roots():
    found = queues(own="limits: [{users: [ann], maxapplications: 2}], ")
    assert found["root"].limits == [Limit(users=["ann"], maxApplications=2)]


def test_anchors_and_merges_are_followed():
    found = queues("&a {name: a, maxapplications: 2}, {<<: *a, name: b}")
    assert found["root.b"].maxApplications == 2


@pytest.mark.parametrize(
    ("text", "acl"),
    [
        ("ann,bob dev", AccessList(users=["ann", "bob"], groups=["dev"])),
        (" dev", AccessList(groups=["dev"])),
        ("ann *", AccessList(everyone=True)),
        ("ann,*", AccessList(users=["ann"])),
        ("", None),
    ],
)
def test_access_lists(text, acl):
    assert queues(root=f"submitacl: '{text}', ")["root"].submitAcl == acl


def limited(outer, inner):
    return partition(f"{{name: a, limits: [{inner}]}}", root=f"limits: [{outer}], ")


def ruled(rule):
    return partition("{name: leaf}, {name: top, parent: true}", own=f"placementrules: [{rule}], ")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "no queue configuration found"),
        ("partitions: []", "no partitions"),
        ("partition: []", "did you mean partitions?"),
        ("partitions: [{name: a}]", "has no queues"),
        ("partitions: [{queues: []}, {name: DEFAULT, queues: []}]", "is taken"),
        ("partitions:\n\t- name: a", "not tabs"),
        ("partitions: [\0]", "control character"),
        ("partitions: [\ud800]", "control character"),
        ("partitions: &a [*a]", "no finished anchor"),
        ("partitions: {{ .Values.x }}", "Helm template"),
        (partition(root="submitacl: *, "), "quote text such as '*'"),
        (partition(root="resources: {max: {vcore: 1}}, "), "remove its resources"),
        (partition(root="submitacl: a b c, "), "more than one space"),
        (partition("{name: a.b}"), "not a valid queue name"),
        (partition("{name: a}, {name: A}"), "same name"),
        (partition("{name: a, name: b}"), "given twice"),
        (partition("{name: a, maxApplications: 1}"), "did you mean maxapplications?"),
        (partition("{name: a, maxapplications: -1}"), "greater than or equal to 0"),
        (partition("{name: a, parent: maybe}"), "parent must be true or false"),
        (partition("{name: a, resources: {max: {vcore: 1.5}}}"), "such as 2 or 1500m"),
        (partition("{name: a, resources: {max: {memory: 500m}}}"), "500M or 500Mi"),
        (partition("{name: a, resources: {max: {memory: 9Ei}}}"), "64 bits"),
        (partition("{name: a}", root="maxapplications: 2, "), "from 1 to 2"),
        (
            partition("{name: a, resources: {max: {x: 2}}, "
"queues: [{name: b, queues: [{name: c, resources: {max: {x: 3}}}]}]}"),
            "root.a.b.c: max x (3) is above the max of a queue above it (2)",
        ),
        (
            partition("{name: a, resources: {guaranteed: {x: 2}}, "
"queues: [{name: b, queues: [{name: c, resources: {guaranteed: {x: 3}}}]}]}"),
            "root.a: its children are guaranteed more x (3) than its guarantee (2)",
        ),
        (partition(own="nodesortpolicy: {type: Fair}, "), "did you mean fair?"),
        (partition(own="nodesortpolicy: {resourceweights: {vcore: nan}}, "), "vcore"),
        (partition(own="usergroupresolver: {type: ldap}, "), "ldap group resolver is not supported"),
        (limited("", "{maxapplications: 1}"), "names nobody"),
        (limited("", "{users: [a]}"), "limits nothing"),
        (limited("", "{users: [a], maxresources: {x: 0}}"), "nothing above zero"),
        (limited("", "{users: [a, a], maxapplications: 1}"), "two limits"),
        (limited("", "{users: ['*', a], maxapplications: 1}"), "move * last"),
        (limited("", "{groups: ['*'], maxapplications: 1}"), "named group"),
        (limited("{users: ['*'], maxresources: {x: 1}}", "{users: [a], maxresources: {x: 2}}"), "more x (2)"),
        (limited("{users: [a], maxapplications: 3}", "{users: [a], maxresources: {x: 2}}"), "from 1 to 3"),
        (ruled("{name: provide}"), "did you mean provided?"),
        (ruled("{name: recovery}"), "always last"),
        (ruled("{name: tag}"), "needs a value"),
        (ruled("{name: fixed, value: root.gone}"), "not configured"),
        (ruled("{name: fixed, value: top}"), "is a parent"),
        (ruled("{name: user, create: true, parent: {name: fixed, value: leaf}}"), "is a leaf"),
        (ruled("{name: fixed, value: root.leaf, parent: {name: user}}"), "takes no parent"),
        (ruled("{name: user, filter: {users: ['(a']}}"), "regular expression"),
        (ruled("{name: user, filter: {type: block}}"), "allow or deny"),
    ],
)  # fmt: skip
def test_a_fault_is_named_once(text, says):
    (problem,) = problems(text)
    assert says in problem


def test_all_problems_come_at_once_with_their_lines():
    text = GOOD + "              guaranteed: {vcore: 40}\n            limts: []\n          - name: 機械\n"
    assert problems(text) == [
        "queues.yaml:10: root.ML: guaranteed vcore (40) is above its max (32); lower one or raise the other",
        "queues.yaml:11: root.ML: unknown key 'limts'; did you mean limits?",
        "queues.yaml:12: root.機械: '機械' is not a valid queue name; use 1 to 64 of a-z A-Z 0-9 _ : # / @ -",
    ]


def test_a_problem_holds_no_terminal_escape():
    assert "\x1b" not in problems(partition('{name: "\\e[2J"}'))[0]


@pytest.mark.parametrize(
    ("child", "says"),
    [
        ("properties: {preemption.delay: 30}", "not a duration"),
        ("properties: {preemption.dealy: 30s}", "did you mean preemption.delay?"),
        ("properties: {application.sort.policy: Fair}", "keeps its default"),
        ("resources: {max: {vcore: 0}}", "only zeros"),
        ("resources: {max: {cpu: 0, x: 0}}", "write vcore"),
        ("childtemplate: {maxapplications: 1}", "no effect"),
        ("submitacl: 'ann, bob'", "are groups"),
    ],
)
def test_what_yunikorn_ignores_is_accepted_with_a_warning(child, says):
    config = load(partition(f"{{name: a, {child}}}"))
    assert any(says in warning for warning in config.warnings)
    found = config.partitions["default"].queues["root.a"]
    assert (found.preemptionDelay, found.sortPolicy, found.max) == (30e9, "fifo", {})


@pytest.mark.parametrize(
    "head",
    [
        "kind: Namespace\n---\nkind: ConfigMap\ndata:\n  queues.yaml: |\n",
        "charts:\n- yunikornDefaults:\n   queues.yaml: |\n",
        "other: {configuration: 'a=b'}\nconfiguration: |\n",
    ],
)
def test_a_wrapped_document_is_found_and_keeps_the_files_lines(head):
    assert load(head + indent(GOOD, "    ")) == load(GOOD)
    (problem,) = problems(head + indent(GOOD.replace("max:", "mx:"), "    "))
    assert problem.startswith(f"queues.yaml:{len(head.splitlines()) + 9}: root.ML: unknown key 'mx'")


def test_a_document_embedded_as_a_mapping_becomes_text_that_loads_the_same():
    config = load("queues.yaml:\n" + indent(GOOD, "  "))
    assert config.partitions == load(config.text).partitions == load(GOOD).partitions


def test_two_embedded_documents_are_named():
    (problem,) = problems("a: {queues.yaml: x}\nb: {queues.yaml: y}")
    assert "'a > queues.yaml' (line 1), 'b > queues.yaml' (line 2)" in problem


def test_the_checksum_leaves_out_a_checksum_entry():
    assert load(GOOD).checksum == sha256(GOOD.encode()).hexdigest().upper()
    assert load(GOOD + "checksum: ABC\n").checksum == sha256((GOOD + "\n").encode()).hexdigest().upper()


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
LADDER = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 2000))
INHERITED = partition(",".join(f"{{name: q{n}}}" for n in range(5000)), root=f"properties: {{a: {'x' * 100_000}}}, ")
OVERSIZED = {
    "over 512 KiB": "#" * 600_000,
    "levels deep": "[" * 200,
    "aliases written out": LAUGHS,
    "nested over": LADDER,
    "with what is inherited": INHERITED,
    "over 10000 queues": partition(",".join(f"{{name: q{n}}}" for n in range(10_000))),
    "there are more": partition("{x: y}," * 5000),
    "over 32 levels": partition("{name: a, queues: [" * 40 + "]}" * 40),
}


@pytest.mark.parametrize("says", OVERSIZED)
def test_input_past_a_limit_is_refused(says):
    assert says in problems(OVERSIZED[says])[-1]


RICH = [
    "partitions:",
    "[",
    "{",
    "name:",
    "default",
    ",",
    "limits:",
    "[",
    "{",
    "users:",
    "[",
    "ann",
    "]",
    ",",
    "maxapplications:",
    "2",
    "}",
    "]",
    ",",
    "placementrules:",
    "[",
    "{",
    "name:",
    "user",
    ",",
    "filter:",
    "{",
    "users:",
    "[",
    "a.*",
    "]",
    "}",
    ",",
    "parent:",
    "{",
    "name:",
    "fixed",
    ",",
    "value:",
    "a",
    "}",
    "}",
    "]",
    ",",
    "nodesortpolicy:",
    "{",
    "resourceweights:",
    "{",
    "vcore:",
    "1",
    "}",
    "}",
    ",",
    "queues:",
    "[",
    "{",
    "name:",
    "root",
    ",",
    "submitacl:",
    "ann",
    ",",
    "queues:",
    "[",
    "{",
    "name:",
    "a",
    ",",
    "parent:",
    "true",
    ",",
    "childtemplate:",
    "{",
    "properties:",
    "{",
    "priority.offset:",
    "1",
    "}",
    "}",
    ",",
    "resources:",
    "{",
    "max:",
    "{",
    "vcore:",
    "2",
    "}",
    "}",
    "}",
    "]",
    "}",
    "]",
    "}",
    "]",
]
WORDS = ["~", "[]", "{}", "[ ~ ]", "[ [ ] ]", "{ ~: ~ }", "''", "-1", "9" * 5000, "root", "queues:", "<<:", *RICH]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.dictionaries(st.integers(0, len(RICH) - 1), st.sampled_from(WORDS), max_size=3))
def test_any_text_loads_or_raises_config_error(edits):
    try:
        config = load(" ".join(edits.get(index, word) for index, word in enumerate(RICH)))
    except ConfigError as error:
        assert error.problems
    else:
        assert all("root" in each.queues for each in config.partitions.values())
