import pyarrow as pa

import eddyline as ed
from eddyline.base.units import DAY, HOUR
from eddyline.service.settings import ServiceSettings
from eddyline.sources.simulator import clickstream


def test_labels_are_held_as_long_as_when_the_model_was_learned():
    visits = pa.concat_tables(clickstream(days=3))
    model = ed.learn(visits, label="bought", time="time", label_time="known_at").model
    assert ServiceSettings.of(model).delay == DAY
    assert ServiceSettings.of(model, label_delay="1h").delay == HOUR
