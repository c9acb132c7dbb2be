import errno

import pytest

from obverse.atomic import replacing


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_fault_while_writing_leaves_the_old_file_and_nothing_else(fault, tmp_path):
    (path := tmp_path / "model.obv").write_bytes(b"old")
    with pytest.raises(type(fault)), replacing(path) as stream:
        stream.write(b"half of the new")
        assert path.read_bytes() == b"old"
        raise fault
    assert [(one, one.read_bytes()) for one in tmp_path.iterdir()] == [(path, b"old")]


def test_a_link_and_the_files_permissions_survive(tmp_path):
    (path := tmp_path / "model.obv").write_bytes(b"old")
    path.chmod(0o600)
    (link := tmp_path / "latest.obv").symlink_to(path)
    with replacing(link) as stream:
        stream.write(b"new")
    assert link.is_symlink()
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)
