"""A folder's whole content, to compare before and after a command."""

import pytest


def snapshot(folder):
    def content(path):
        return path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()

    return {str(path.relative_to(folder)): content(path) for path in folder.rglob("*")}


def own_text(path):
    path.unlink(missing_ok=True)
    path.write_text("mine\n")


def edit(path):
    with path.open("ab") as file:
        file.write(b"mine\n")


def link_to_the_same_content(path):
    path.symlink_to(path.rename(path.with_name("moved")).absolute())


def dangling_link(path):
    path.unlink(missing_ok=True)
    path.symlink_to("nowhere")


each_takeover = pytest.mark.parametrize(
    "take_over", [own_text, edit, link_to_the_same_content, dangling_link]
)
"""The ways in which a file that farroom wrote becomes the user's."""
