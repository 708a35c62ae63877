"""What the library makes of a proxy's own answers."""

import pytest

import emdex
from emdex import errors
from tests.gateway.stand_in import stand_in


@pytest.mark.parametrize("body", [b"", b"<html>No</html>", b'{"error": "no"}'])
@pytest.mark.parametrize(
    ("status", "headers", "kind", "words"),
    [
        (413, {}, errors.TooLarge, "proxy .* 413: the request is too large for it"),
        (429, {"Retry-After": "7"}, errors.Busy, "proxy .* 429: too many .* in 7 s"),
        (429, {}, errors.Busy, "try again shortly"),
        (401, {}, errors.Unauthorized, "credentials of its own"),
        (403, {}, errors.Forbidden, "proxy .* 403"),
        (503, {}, errors.Unavailable, "is down: status 503"),
        (404, {}, errors.EmdexError, "not answer like an emdex gateway: status 404"),
    ],
)
def test_a_refusal_is_the_error_that_the_gateway_would_give(status, headers, body, kind, words):
    with (
        stand_in(status, headers, body) as proxy,
        emdex.open(proxy.url) as library,
        pytest.raises(kind, match=words),
    ):
        library.status()


def test_an_upload_that_is_cut_off_is_still_told_why():
    with (
        stand_in(413) as proxy,
        emdex.open(proxy.url) as library,
        pytest.raises(errors.TooLarge, match="proxy"),
    ):
        emdex.Collection(library, "rugs").search(emdex.Part(bytes(20 << 20)))


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_names_the_address_to_use_and_is_not_followed(status):
    with stand_in(200) as target:
        moved = {"Location": f"{target.url}/emdex/api/v1/status?"}
        with (
            stand_in(status, moved) as proxy,
            emdex.open(proxy.url, "a key") as library,
            pytest.raises(
                errors.InvalidRequest, match=f"redirects to {target.url}/emdex .*{status}"
            ),
        ):
            library.status()
    assert target.heard == []
