"""The resume file of an interrupted training run: its settings, progress, weights and optimizer state."""

from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch

from convert.checkpoints.native import StateDict
from convert.training.metrics import ValidationScores
from convert.training.recipe import Recipe
from edge.core.errors import InputError
from edge.core.overwrite import ALWAYS_REPLACE, write_atomically
from edge.core.serialization import dump_document, from_json_object, parse_document, to_json_object
from edge.model.spec import METADATA_KEY

VERSION = 3
_STORED_KEYS = {  # of Recipe and RunInputs, which share the JSON object "identity"
    "batch_size": "batch",
    "peak_learning_rate": "rate",
    "freeze_stride": "freeze",
    "validation_fraction": "validation",
    "degradations": "camera_faults",
    "image_count": "pictures",
    "initial_weights_hash": "start",
    "scene_count": "scenes",
}


@dataclass(frozen=True)
class RunInputs:
    model: str
    image_count: int
    initial_weights_hash: str
    scene_count: int = 0


@dataclass
class RunState:
    """A run can resume only from a state with the same `recipe` and `inputs`."""

    recipe: Recipe
    inputs: RunInputs
    step: int = 0
    elapsed_seconds: float = 0.0
    best_scores: ValidationScores | None = None  # None until a validation pass improves on the initial one


def get_resume_path(output_path: Path) -> Path:
    return output_path.with_name(f"{output_path.name}.resume")


def read_run_state(path: Path) -> RunState | None:
    if not path.exists():
        return None
    try:
        with safetensors.safe_open(path, "pt") as file:
            body = parse_document((file.metadata() or {}).get(METADATA_KEY, ""), "training", VERSION, path)
        recipe = from_json_object(body["identity"], Recipe, _STORED_KEYS)
        inputs = from_json_object(body["identity"], RunInputs, _STORED_KEYS)
        best_scores = ValidationScores(**body["best"]) if body.get("best") else None
        return RunState(recipe, inputs, body["step"], body["seconds"], best_scores)
    except InputError:
        raise
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is corrupt. Delete it to restart training.") from error


def save_resume_file(
    path: Path, state: RunState, network: torch.nn.Module, optimizer: torch.optim.Optimizer, best_weights: StateDict
) -> None:
    tensors = {f"network/{key}": value for key, value in network.state_dict().items()}
    tensors |= {f"best/{key}": value for key, value in best_weights.items()}
    for index, parameter_state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{key}": value for key, value in parameter_state.items()}
    identity = to_json_object(state.recipe, _STORED_KEYS) | to_json_object(state.inputs, _STORED_KEYS)
    best = state.best_scores._asdict() if state.best_scores else None
    body = {"identity": identity, "step": state.step, "seconds": state.elapsed_seconds, "best": best}
    metadata = {METADATA_KEY: dump_document("training", VERSION, body, indent=None)}
    cpu_tensors = {key: value.cpu().contiguous() for key, value in tensors.items()}
    write_atomically(path, safetensors.torch.save(cpu_tensors, metadata), ALWAYS_REPLACE)


def restore_tensors(path: Path, network: torch.nn.Module, optimizer: torch.optim.Optimizer) -> StateDict:
    """Load the state of `network` and `optimizer`, and return the best weights so far."""
    weights = {}
    best_weights = {}
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    for name, tensor in safetensors.torch.load_file(path).items():
        section, *index, key = name.split("/")
        if section == "network":
            weights[key] = tensor
        elif section == "best":
            best_weights[key] = tensor
        else:  # the fused optimizer requires its state to have the parameter's memory layout
            parameter = parameters[int(index[0])]
            value = torch.empty_like(parameter).copy_(tensor) if tensor.ndim else tensor.to(parameter.device)
            optimizer.state[parameter][key] = value
    network.load_state_dict(weights)
    return best_weights
