"""Addresses and checksums of the full corpora and of the human judgements."""

from typing import NamedTuple

from hbfl.io.downloads import Remote

_WMT13 = "http://www.statmt.org/wmt13"
_WMT16 = "https://data.statmt.org/wmt16/translation-task"
_WMT17 = "https://data.statmt.org/wmt17/translation-task"
_GITHUB = "https://raw.githubusercontent.com"
_TRANSLATIONESE = f"{_GITHUB}/jjzha/translationese/a6fb39e5de39d84d11be078e8ee27f346118cc6f"
_DOCQE = f"{_GITHUB}/fredblain/docQE/6c03de96252f128e257cbbac633756e5280da0e6"
_RANKINGS = f"{_GITHUB}/cfedermann/wmt16/4ed21ef6eea31f6aca9bef39a91e3a931bb4acee"


class Packed(NamedTuple):
    """A corpus inside an archive."""

    archive: Remote
    german: str
    english: str


def _packed(url: str, checksum: str, pattern: str) -> Packed:
    return Packed(Remote(url, checksum), pattern.format("de"), pattern.format("en"))


def _ted(pattern: str) -> Packed:
    return _packed(
        "https://dl.fbaipublicfiles.com/fairseq/data/iwslt14/de-en.tgz",
        "sha256:2c0e4d19e99384ffc7a395d6639297f98fd86a424b02a2ac1f52cd1ff85cf275",
        f"de-en/{pattern}",
    )


CORPORA = {
    "pretrain.train": [
        _packed(
            f"{_WMT13}/training-parallel-europarl-v7.tgz",
            "sha256:0224c7c710c8a063dfd893b0cc0830202d61f4c75c17eb8e31836103d27d96e7",
            "training/europarl-v7.de-en.{}",
        ),
        _packed(
            f"{_WMT13}/training-parallel-commoncrawl.tgz",
            "sha256:c7a74e2ea01ac6c920123108627e35278d4ccb5701e15428ffa34de86fa3a9e5",
            "commoncrawl.de-en.{}",
        ),
        _packed(
            f"{_WMT17}/training-parallel-nc-v12.tgz",
            "sha256:2b45f30ef1d550d302fd17dd3a5cbe19134ccc4c2cf50c2dae534aee600101a2",
            "training/news-commentary-v12.de-en.{}",
        ),
        _packed(
            f"{_WMT17}/rapid2016.tgz", "md5:17a3a1846433ad26acb95da02f93af93", "rapid2016.de-en.{}"
        ),
    ],
    "pretrain.valid": [
        Packed(
            Remote(f"{_WMT16}/test.tgz", "md5:3d809cd0c2c86adb2c67034d15c4e446"),
            "test/newstest2016-deen-src.de.sgm",
            "test/newstest2016-deen-ref.en.sgm",
        )
    ],
    "adapt.train": [_ted("train.tags.de-en.{}")],
    "adapt.valid": [_ted("IWSLT14.TED.dev2010.de-en.{}.xml")],
    "adapt.test": [_ted("IWSLT14.TED.tst2012.de-en.{}.xml")],
}


def _news(year: int, sha256: dict[str, str]) -> dict[str, Remote]:
    """A year's sources, references and system outputs."""
    test_set = f"{_TRANSLATIONESE}/test-wmt{year % 100}/newstest{year}-deen"
    urls = {"source": f"{test_set}-src.de.sgm", "reference": f"{test_set}-ref.en.sgm"}
    outputs = f"{_DOCQE}/systems/{year}/german-english/newstest{year}"
    return {
        name: Remote(urls.get(name, f"{outputs}.{name}.de-en.sgm"), f"sha256:{digest}")
        for name, digest in sha256.items()
    }


NEWS_2016 = _news(
    2016,
    {
        "source": "75f87a8e2ce689feec87af3d806c43cb5bb390f36a4467bea9888a239ce47aef",
        "reference": "836dc0d0fd6e384466500ad3bfe12ace26bcb5fe102b96b68ca582c1d38cc65e",
        "KIT.4482": "4ec1b6a390d74737a82c8c1de6a6d8ee4aec19c16bd1e67b252ca9aaf83bc808",
        "jhu-pbmt.4530": "a523004ab24a18f3c678ab13bbb1ad4c7a657b86356d4c1854cd52a8efc6ea61",
        "jhu-syntax.4517": "85713cf6889d8cdf59d786fef06aa95c2d87750fbdd1082558ae6f9b3180d0d2",
        "online-A.0": "c980697872ec65e544d0b1873caf4e7067c24510e353f26c847390486f4b9d98",
        "online-B.0": "3eeb0de26f586c2241103b21338c5043c0e538c9a439c47ff13fdc7316012934",
        "online-F.0": "22d53e979996563d337d76d31edab67ed544fb25f948ca8cbaed21e7c757dca5",
        "online-G.0": "18c5d6728e81b8259def0f7b3a699c5ad92f4851f4b42d108ef841b5286401a1",
        "uedin-nmt.4313": "15297066b396bdb1cf69eaea49702a7f9a09aacf37dc56cf3a193f649a09039a",
        "uedin-pbmt.4336": "574c0b41b2652b113a2d295527c0db888a14bd35cbf85e564e3a7ef26cff0a08",
        "uedin-syntax.4271": "c96e756322b5df463a066efc26acc82b210056610847f8e0ded7f3e53fe5ca9c",
    },
)
NEWS_2017 = _news(
    2017,
    {
        "source": "fbab1956f01cc666b679ba79956d2b570d587d9de1500a1be8709b5c4bcd9fb9",
        "reference": "b72ffd6fc47e75a5d22213da1a0542d4bcbf5abe9792869e150550843e0bfec0",
        "C-3MA.4958": "825011611e3140e134631363b934e7e3776b99e4c2148bd086a2ae372b660923",
        "KIT.4951": "e119e4eadb8af0165f0f30a5f313839531c445d8c3ed9f245e58e84fbc11e24c",
        "LIUM-NMT.4733": "0843f3522eafd3f09f7641fb880106006b5b3beb9b5b7b064d3f0dd13b110b07",
        "RWTH-nmt-ensemble.4920": "5b2399c18ec997622e20b13fc0e74333864b52bc8bc0a173b474674078d161da",
        "SYSTRAN.4846": "4e434ab763d90915f436bcd2ae27b5d10fca3f83fd3caf21cf3d88ca68e9608d",
        "TALP-UPC.4830": "8d0c5692c3f841fce38ddb0bf0d0c9670cb42f59a5c748ac934db93772122341",
        "online-A.0": "015971998d9ff50bcc43c526d661ed11cd184a1eb023074159c92b71628c7916",
        "online-B.0": "efd59bd2b7529da9699041e8e9d0d8b5606d3f405e83a09e4d4c696b0bf6442d",
        "online-F.0": "6357441c587d759ab597502a2a75d3b8302813b14900fbc609cd427f2894f7de",
        "online-G.0": "4b88cf04503f876f81df8577d23f0c54b38b18641da93c8d6e2a0b7eb3a55eb9",
        "uedin-nmt.4723": "ebca190e8911b8b9d0847c4616287961a3581957632dcb2616d80ec4b9b2eab9",
    },
)

RANKINGS = Remote(
    f"{_RANKINGS}/data/collapsed/wmt16.collapsed.deu-eng.csv",
    "sha256:ed0af788e829618920075cfc78726206ff3ed357d1a24a76c1221d785745a05d",
)

# These two hold raters' names, so what is checked is the table made of them, with raters numbered.
_ANALYSIS = f"{_TRANSLATIONESE}/newstest2017-humaneval/analysis"
ASSESSMENTS = Remote(f"{_ANALYSIS}/ad-deen-good-stnd.csv", None)
ASSESSORS = Remote(f"{_ANALYSIS}/ad-deen-trk-mean-sd.txt", None)
ASSESSMENTS_DIGEST = "712ea940d09d0a389116f363484f59f85a42ce34550de7d18c02e3d6960e458c"
