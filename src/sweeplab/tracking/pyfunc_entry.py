"""The code of a logged model. MLflow copies this file and runs it when the model is loaded."""

from pathlib import Path
from typing import Any

import mlflow
import pandas as pd


class SweeplabModel(mlflow.pyfunc.PythonModel):
    def load_context(self, context: Any) -> None:
        from sweeplab.inference.model import Model

        # Whoever loads an MLflow model has already chosen to run its code.
        self.model = Model(Path(context.artifacts["model"]), allow_code=True)

    # With this hint MLflow goes by the logged signature, and passes lists and arrays too.
    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> Any:
        predictions = self.model.predict_values(model_input)
        return predictions.frame() if predictions.errors is None else predictions.values


mlflow.models.set_model(SweeplabModel())
