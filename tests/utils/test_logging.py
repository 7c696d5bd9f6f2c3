import logging

from neurogym_fast.utils.logging import logger


def test_import_configures_nothing():
    standard = logging.getLogger("neurogym_fast")
    assert (standard.handlers, standard.level, standard.propagate) == ([], logging.NOTSET, True)


def test_neurogyms_keywords_are_accepted(caplog):
    with caplog.at_level(logging.INFO):
        logger.info("50% {done}", color="green", style="bold")
    assert caplog.record_tuples == [("neurogym_fast", logging.INFO, "50% {done}")]
