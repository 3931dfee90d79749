"""MkDocs hooks. The README is the manual's first page, and each module with an ``__all__`` gets a page of reference."""

import re
from collections.abc import Iterator
from pathlib import Path

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parent.parent
FROM_THE_ROOT = {"index.md": ROOT / "README.md", "changelog.md": ROOT / "CHANGELOG.md"}
PACKAGES = ("bayes", "perception", "sequences", "experiments")
# Users get these from functions, and their constructors are internal.
NOT_CONSTRUCTED = ("Fit", "Trials", "HypothesisSpace", "Taxonomy")
LINK = re.compile(r"(?<=\]\()(?![a-z]+:)[^)#\s]+")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    for name, path in FROM_THE_ROOT.items():
        files.append(File.generated(config, name, content=path.read_text(encoding="utf-8")))
    for page in files.documentation_pages():
        for path in _linked(page).values():
            if path.is_file() and not files.get_file_from_path(_address(path)):
                files.append(File.generated(config, _address(path), abs_src_path=str(path)))
    reference = []
    for package in PACKAGES:
        for module in _public(griffe.load(package, search_paths=[ROOT], allow_inspection=False)):
            files.append(File.generated(config, f"api/{module.path}.md", content=_reference(module)))
            reference.append({module.path: f"api/{module.path}.md"})
    groups = _groups(readme)
    groups["Reference"] += [{"Changelog": "changelog.md"}, {"Modules": reference}]
    config.nav = [{"Overview": "index.md"}, *({title: pages} for title, pages in groups.items())]
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Links are written to work in the repository. Point them at the same files in the manual."""
    linked, top = _linked(page.file), "../" * page.file.src_uri.count("/")
    return LINK.sub(lambda link: top + _address(linked[link[0]]) if link[0] in linked else link[0], markdown)


def _groups(readme: str) -> dict[str, list[dict[str, object]]]:
    """The site's navigation follows the README, which lists the pages in one table under each third-level heading."""
    groups = {}
    for section in readme.split("\n### ")[1:]:
        title, _, table = section.partition("\n")
        groups[title] = [{name: path} for name, path in re.findall(r"^\| \[(.*?)\]\(docs/(.*?)\)", table, re.MULTILINE)]
    return groups


def _linked(page: File) -> dict[str, Path]:
    """The files that a page links to, other than the manual's own from within it."""
    folder = ROOT if page.src_uri in FROM_THE_ROOT else (ROOT / "docs" / page.src_uri).parent
    paths = {link: (folder / link).resolve() for link in LINK.findall(page.content_string)}
    return {link: path for link, path in paths.items() if path.is_file() and path.is_relative_to(ROOT)}


def _address(path: Path) -> str:
    for name, source in FROM_THE_ROOT.items():
        if path == source:
            return name
    if path.is_relative_to(ROOT / "docs"):
        return path.relative_to(ROOT / "docs").as_posix()
    return f"files/{path.relative_to(ROOT).as_posix()}.txt"


def _public(module: griffe.Object | griffe.Alias) -> Iterator[griffe.Object | griffe.Alias]:
    if module.exports:
        yield module
    for _, member in sorted(module.members.items()):
        if not member.is_alias and member.is_module:
            yield from _public(member)


def _reference(module: griffe.Object | griffe.Alias) -> str:
    blocks = [f"# `{module.path}`", module.docstring.value if module.docstring else ""]
    for name in map(str, module.exports or ()):
        if name not in module.members:
            raise ValueError(f"{module.path} exports {name} without importing it. Import it under TYPE_CHECKING.")
        if module.members[name].is_alias or not module.members[name].is_module:
            options = "\n    options: {merge_init_into_class: false}" * (name in NOT_CONSTRUCTED)
            blocks.append(f"::: {module.path}.{name}{options}")
    return "\n\n".join(blocks)
