"""What a column's name suggests. A name alone never decides: the scores must differ too."""

import re

from wineeval.data.screen import is_named_as_id, words


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# New rows are about new ones of these.
_BEINGS = _set(
    """patient subject subj participant person individual respondent customer client user member
    student pupil child employee worker speaker writer donor applicant borrower household family
    animal mouse rat chick cow pig patientid customerid userid subjectid pid"""
)
# New rows are about the same ones of these.
CATALOGUED = _set(
    """shop store branch outlet product item sku brand make manufacturer category district region
    state county country city town zip postcode neighborhood neighbourhood route team"""
)
YEARS = _set("year yr yyyy fy fyear jahr année annee an año ano anno jaar rok år")
# The parts of a date below the year, from the largest down.
PARTS = (
    _set("quarter qtr q quartal trimestre semester half"),
    _set("month mon mo mm mnth monat mois mes mês mese maand"),
    _set("week wk woche kw semaine semana"),
    _set("day dd dom doy jour dia día giorno dag"),
    _set("hour hr hh stunde heure hora"),
    _set("minute"),
)
PERIODS = _set(
    """period periode période periodo período time t date datum fecha timestamp timestep step tick
    wave round season epoch cycle yearmonth yyyymm ym yearqtr zeit"""
)
# Dates that describe a thing, and do not say when it was observed.
_TRAITS = _set(
    """birth born dob birthday birthdate built build construction constructed founded founding
    established vintage model manufactured remod remodeled renovated hire hired since joined join
    signup registered registration release released expiry expires graduation"""
)
_FILLERS = _set(
    """of the no nr num number index idx id calendar fiscal obs observation survey report reporting
    sale sales sold order arrival name"""
)
_TIMES = YEARS.union(PERIODS, *PARTS)


def unit_of(name: str) -> str | None:
    """The `month` of `sale_month` or `month_no`, but not of `visits_per_month`."""
    if re.search(r"(?i)(?<![a-z])(per|day.?of.?(the.?)?week)(?![a-z])", name):
        return None
    found = words(name)
    found = found[: found.index("of")] if "of" in found[1:] else found
    telling = [word for word in found if word not in _FILLERS]
    if len(telling) > 2 or not telling or telling[-1] not in _TIMES:
        return None
    return telling[-1] if len(telling) == 1 or len(telling[-1]) > 2 else None


def is_named_as_time(name: str) -> bool:
    return unit_of(name) is not None


def mentions_time(name: str) -> bool:
    """As `days_since_launch` does."""
    return any(len(word) > 2 and word.removesuffix("s") in _TIMES for word in words(name))


def is_named_as_trait(name: str) -> bool:
    return not _TRAITS.isdisjoint(words(name))


def is_named_as_being(name: str) -> bool:
    """`patient` and `patient_no` are; `patient_age` and `customer_type` are not."""
    telling = [word for word in words(name) if word not in {*_FILLERS, "code", "key", "ref"}]
    return bool(telling) and telling[-1] in _BEINGS and (len(telling) == 1 or is_named_as_id(name))
