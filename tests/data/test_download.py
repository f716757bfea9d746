import shutil

import pytest

import spikeviz as sv
from spikeviz.data.origin import locate

FIRST, SECOND = "/a/shd_train.h5.zip", "/b/shd_train.h5.zip"
FAULTS = {
    "answered 404": lambda body: None,
    "broke off": lambda body: (body[:1000], len(body)),
    "checksum is wrong": lambda body: b"<html>Please log in</html>",
}


def test_a_name_downloads_once_with_progress(home, mirrors, shd_zip, toy):
    mirrors.answers[FIRST], seen = shd_zip, []
    assert locate("shd").open("train", lambda *counts: seen.append(counts)).fingerprint == toy.fingerprint
    assert len(sv.load("shd")) == len(toy)
    assert mirrors.asked == [FIRST]
    assert seen[0][0] < seen[-1][0] == seen[-1][1] == len(shd_zip)


@pytest.mark.parametrize("fault", FAULTS)
def test_the_mirror_is_used_when_the_first_fails(home, mirrors, shd_zip, fault):
    mirrors.answers.update({FIRST: FAULTS[fault](shd_zip), SECOND: shd_zip})
    assert len(sv.load("shd")) == 240
    assert mirrors.asked == [FIRST, SECOND]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_download_is_explained_and_not_kept(home, mirrors, shd_zip, fault):
    mirrors.answers[FIRST] = FAULTS[fault](shd_zip)
    with pytest.raises(sv.DownloadError, match=f"{FIRST} [^;]*{fault}"):
        sv.load("shd")
    assert not [path for path in home.rglob("*") if path.is_file() and path.stat().st_size]


def test_with_no_network_the_message_says_which_file_to_put_where(home, toy_folder):
    with pytest.raises(sv.DownloadError, match=r"shd_test\.h5\.zip") as error:
        sv.load("shd", split="test")
    assert f"put it in {home / 'datasets' / 'shd'}" in str(error.value)
    shutil.copy(toy_folder / "toy_test.h5", home / "datasets" / "shd" / "shd_test.h5")
    assert len(sv.load("shd", split="test")) == 70


def test_an_absent_split_is_not_asked_for(home, mirrors):
    with pytest.raises(sv.DataError, match="no 'valid' split"):
        sv.load("shd", split="valid")
    assert not mirrors.asked
