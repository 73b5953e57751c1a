import pandas as pd
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

from stackdist import Dataset, fit_stack
from stackdist.blend import LogLinearPool
from stackdist.recipes import load_recipe


def test_it_reaches_the_published_loss_on_the_published_table(client):
    X, y = make_classification(2000, 100, n_informative=50, n_classes=12, random_state=1)
    train, test = train_test_split(pd.DataFrame(X).assign(y=y), test_size=0.2, random_state=1)
    recipe = load_recipe("three-layer")
    recipe.layers[1]["pool"] = LogLinearPool()
    dataset = Dataset.from_frame(train, "y")
    run = fit_stack(recipe.layers, dataset, test, cv=recipe.cv, client=client, progress=False)
    losses = {member.name: member.test_score for member in run.members}
    assert losses["third"] <= 1.53
    assert losses["pool"] <= 1.47
    assert max(losses["calibrated_a"], losses["calibrated_b"]) < 1.6
