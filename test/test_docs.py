import re
import runpy
from pathlib import Path

import pytest

from training.recipes import data_schema, schema, stages

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/*.md")])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.S | re.M)


def links(page):
    found = re.findall(r"\]\(([^)\s]+)\)", prose(page))
    return [link.partition("#")[::2] for link in found if "://" not in link]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for name, anchor in links(page):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_every_page_and_picture_is_linked():
    linked = {(page.parent / name).resolve() for page in PAGES for name, _ in links(page)}
    assert {*PAGES, *ROOT.glob("docs/images/*")} - linked - {ROOT / "README.md"} == set()


def test_every_page_that_the_code_names_exists():
    folders = ("uncert_seg_ros", "training", "benchmarks", "config", "launch")
    files = [p for name in folders for p in (ROOT / name).rglob("*") if p.is_file()]
    sources = [path.read_text("utf-8") for path in files if path.suffix != ".pyc"]
    named = {name for text in sources for name in re.findall(r"docs/\w+\.md", text)}
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_the_reference_is_what_make_reference_writes():
    generator = runpy.run_path(str(ROOT / "docs/make_reference.py"))
    assert generator["current"]() == generator["PAGE"].read_text("utf-8")


def test_the_reference_has_every_flag_of_a_command():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    sources = [*ROOT.glob("uncert_seg_ros/commands/*.py"), *ROOT.glob("uncert_seg_ros/ros/*/*.py")]
    code = "".join(source.read_text("utf-8") for source in sources)
    flags = set(re.findall(r'add_argument\(\s*"(--[\w-]+)"', code))
    assert len(flags) > 40 and not {flag for flag in flags if f"`{flag}`" not in reference}


def test_the_reference_has_every_section_of_a_recipe():
    listed = runpy.run_path(str(ROOT / "docs/make_reference.py"))["RECIPE_SECTIONS"].values()
    for module in (schema, data_schema, stages):
        for section in vars(module).values():
            is_section = isinstance(section, type) and issubclass(section, data_schema.Section)
            if is_section and set(section.__annotations__) - {"method"}:
                assert section in listed
