import pytest


@pytest.mark.slow
def test_the_demo_recommends_a_forecast_that_is_no_worse_than_the_regression(tune):
    comparison = tune("demo", None).comparison
    (against,) = (
        each
        for each in comparison.differences
        if (each.name, each.against) == ("real-time", "regression")
    )
    assert comparison.recommended == "real-time"
    assert "worse" not in (against.horizon.verdict, against.rmse.verdict, against.log_score.verdict)
