"""The HTML report, as Chromium lays it out."""

import html
import json
import re
import subprocess

import numpy as np

ODD_NAME = "</td><script>document.title='changed'</script> & 'é'"

PROBE = """<script>
const all = selector => [...document.querySelectorAll(selector)];
const rows = all('.graph tbody tr');
const facts = {
    title: document.title,
    names: rows.map(row => row.querySelector('.name').title),
    rowHeights: [...new Set(rows.map(row => row.offsetHeight))],
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    deadLinks: all('a').filter(a => !document.querySelector(a.getAttribute('href'))).length,
    thinnestBlock: Math.min(...all('.chart rect').map(rect => rect.getBoundingClientRect().width)),
    joins: rows.filter(row => row.querySelectorAll('path[d*=" 0Q"][d$=" 13"]').length > 1).length,
    headroom: all('.bits').map(bar => bar.closest('tr').innerText.split('\\t').slice(3, 7)),
    spreads: all('.plot + td + td').map(cell => parseFloat(cell.textContent)),
    scripts: document.scripts.length,
    requests: performance.getEntriesByType('resource').length,
};
document.body.textContent = JSON.stringify(facts);
</script>"""


def facts_about(tenon, folder, body, element="f32"):
    (folder / "m.tenon").write_text(f"tenon 1\nmodel m(x: {element}[1, 4]) -> (y) {{\n{body}\n}}\n")
    tenon("inspect", "m.tenon", "--html", "report.html", "--target", "portable")
    page = folder / "probed.html"
    page.write_text((folder / "report.html").read_text().replace("</body>", PROBE))
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command += [f"--user-data-dir={folder}/profile", "--window-size=1280,900", "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search(r"<body>(\{.*\})", dom)[1]))


def test_five_hundred_layers_stay_readable(tenon, tmp_path):
    random = np.random.default_rng(0)
    lines = ["y = x"]
    for block in range(250):
        a, b = random.normal(size=(2, 4, 4)).round(3).tolist()
        name = ODD_NAME if block == 0 else f"network/a_stage_with_a_long_name/block_{block}/first/MatMul;Relu"
        lines.append(f'layer "{name}" "dense" {{ t = @max(@dot(y, f32({a})), 0) }}')
        lines.append(f'layer "second_{block}" "dense" {{ y = @dot(t, f32({b})) + y }}')
    facts = facts_about(tenon, tmp_path, "\n".join(lines))
    assert len(facts["names"]) >= 502
    assert ODD_NAME in facts["names"]
    assert (facts["title"], facts["scripts"], facts["requests"]) == ("m.tenon: Tenon report", 1, 0)
    assert (facts["overflow"], facts["deadLinks"], facts["rowHeights"]) == (0, 0, [26])
    assert facts["thinnestBlock"] >= 1
    assert facts["joins"] == 250


def test_weight_ranges_before_and_after_equalization(tenon, tmp_path):
    body = "y = @dot(@max(@dot(x, f32([[100, 1, 2, 3], [0, 1, 0, 0]])), 0), f32([[0.01, 1]]))"
    assert facts_about(tenon, tmp_path, body)["spreads"][:2] == [100, 1]


def test_headroom(tenon, tmp_path):
    facts = facts_about(tenon, tmp_path, "y = @dot(x, i8([[1, -2, 3, -4]]))", "i8")
    assert facts["headroom"] == [["12", "18", "32", "20"]]
