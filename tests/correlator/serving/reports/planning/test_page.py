"""The saved page, in Chromium."""

from tests.support.browser import chromium, new_tab
from tests.support.planning import booked, job, node, printed, write

OUT_OF_SIGHT = """[...document.querySelectorAll('figure text, figure span, figure .label, p, h2')]
    .filter(each => each.getClientRects().length)
    .filter(each => each.getBoundingClientRect().left < 0 || each.getBoundingClientRect().right > innerWidth)
    .map(each => each.textContent)"""
CUT_OFF_AND_SAID_SO = """[...document.querySelectorAll('.scrolls')].filter(each => each.scrollWidth > each.clientWidth)
    .map(each => each.previousElementSibling.matches('.hint') && each.previousElementSibling.offsetHeight > 0)"""


async def test_charts_fit_a_phone_and_tables_have_totals_and_say_when_they_scroll(tmp_path):
    held = [job("1", 0, 2, 512, team="a team with a very long name indeed, as accounts have"), job("2", 0, 1, team="b")]
    ledger = [*booked(held[0], 0, 2, "underused", 5), *booked(held[1], 0, 1, "storage", 5)]
    write(tmp_path / "data", *held[0], *held[1], node("n1", 0, 2, gpus=8192), ledger=ledger)
    printed("all", tmp_path / "data", "--price", "2", "-o", page := tmp_path / "gpus.html")
    with chromium(tmp_path / "profile") as devtools:
        async with new_tab(devtools) as tab:
            for width in 1280, 360:
                await tab.open(page.as_uri(), width)
                assert await tab.value(OUT_OF_SIGHT) == []
                assert await tab.value("document.documentElement.scrollWidth") <= width
            assert set(await tab.value(CUT_OFF_AND_SAID_SO)) == {True}
            assert (await tab.texts("#usage tfoot td"))[:3] == ["Total", "2", "1,032.0"]
            assert tab.complaints == []
