"""Runs each command in a Docker container of its own."""

from __future__ import annotations

import contextlib
import os
import socket
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import docker
import requests
from docker.errors import APIError, DockerException, ImageNotFound, NotFound
from docker.models.containers import Container
from docker.types import LogConfig, Mount, Ulimit

from ..config import Runtime
from ..model.errors import InfrastructureError, UsageError
from ..model.progress import Progress
from ..storage import Scratch, is_locked
from .attachment import Attachment
from .base import CONTAINER_HOME, SUPERVISOR_GRACE, Bind, Command, Engine, Shell

JOB_LOCK_LABEL = "bisect-xla.lifeline"
HOST_LABEL = "bisect-xla.host"
RESTART_SECONDS = 60

_FIND_PYTHON = """python=$(command -v python3 || command -v python) ||
  { echo "choose an image that has python3" >"$2/errors"; exit 1; }
"""
_START_COMMAND = _FIND_PYTHON + 'exec "$python" -ESB "$1/supervisor.py" "$2" 2>"$2/errors"'
_START_SHELL = _FIND_PYTHON + 'exec "$python" -ESB "$1/shell.py" "$2"'


@contextlib.contextmanager
def _as_infrastructure(doing: str) -> Iterator[None]:
    try:
        yield
    except (DockerException, requests.RequestException) as error:
        cause = error.explanation if isinstance(error, APIError) else error
        raise InfrastructureError(f"Docker failed to {doing}: {cause}") from None


def connect() -> docker.DockerClient:
    try:
        return docker.from_env()
    except (DockerException, requests.RequestException) as error:
        address = os.environ.get("DOCKER_HOST", "the default socket")
        denied = "Permission denied" in str(error)
        fix = "Join the docker group" if denied else "Start it or correct DOCKER_HOST"
        message = f"No Docker engine answers at {address}. {fix}, or set runtime.engine to local."
        raise InfrastructureError(message) from None


def has_image(client: docker.DockerClient, image: str) -> bool:
    with _as_infrastructure(f"look for the image {image}"), contextlib.suppress(ImageNotFound):
        return bool(client.images.get(image))
    return False


def image_id(client: docker.DockerClient, image: str, progress: Progress) -> str:
    with _as_infrastructure(f"fetch the image {image}"):
        with contextlib.suppress(ImageNotFound):
            return str(client.images.get(image).id)
        progress.working(f"Pulling {image}")
        try:
            return str(client.images.pull(image).id)
        except NotFound:
            raise UsageError(f"there is no image {image}. Check its name, or log in.", key="runtime.image") from None


def _await_removal(container: Container, seconds: float) -> None:
    with contextlib.suppress(NotFound):  # it has ended already
        container.wait(condition="removed", timeout=seconds)


class DockerEngine(Engine):
    name = "docker"

    def __init__(self, scratch: Scratch, image: str, runtime: Runtime, name: str | None = None) -> None:
        super().__init__(scratch)
        self.identity = image
        self._runtime = runtime
        self._unremoved: list[Container] = []
        self._has_waited = False
        self._client = connect()
        if name and not has_image(self._client, image) and not has_image(self._client, name):
            # The image may be missing on another node. If its name now means another image, the next step fails.
            with contextlib.suppress(UsageError):
                image_id(self._client, name, Progress())
        with _as_infrastructure("open this job's image (if it was removed, start over with --fresh)"):
            variables = self._client.images.get(image).attrs["Config"].get("Env") or []
            rootless = "rootless" in str(self._client.info().get("SecurityOptions"))
            self._remove_abandoned()
        # Files must come out as the user's. On a rootless engine, that is who the container's root is.
        self._user = "0:0" if rootless else f"{os.getuid()}:{os.getgid()}"
        self.base_env = {
            "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "LANG": "C.UTF-8",
            "HOME": CONTAINER_HOME,
            "USER": "bisect",  # the image's passwd does not know this uid, and getpass.getuser() would raise
            **dict(variable.split("=", 1) for variable in variables),
        }

    def _supervise(self, command: Command, control: Path) -> None:
        binds = [Bind(command.log, True), *command.binds]
        with self._container(_START_COMMAND, control, binds, command.devices, command.downloads) as container:
            container.start()
            _await_removal(container, command.timeout + SUPERVISOR_GRACE)

    def _supervise_shell(self, shell: Shell, control: Path) -> None:
        # With a log, Docker would keep a copy of all that the user sees.
        options: dict[str, Any] = {"stdin_open": True, "log_config": LogConfig(type="none")}
        with (
            self._container(_START_SHELL, control, shell.binds, shell.devices, **options) as container,
            contextlib.closing(Attachment(self._client, str(container.id))) as attachment,
        ):
            container.start()
            attachment.relay(has_finished=(control / "answer.json").exists)
            _await_removal(container, SUPERVISOR_GRACE)

    @contextlib.contextmanager
    def _container(
        self,
        start: str,
        control: Path,
        needed: Sequence[Bind],
        devices: Sequence[Path],
        downloads: bool = False,
        **options: Any,
    ) -> Iterator[Container]:
        """Yields a container that has yet to be started, and removes it afterwards."""
        own = [Bind(self.guest), Bind(self.scratch.lock_file), Bind(control, True)]
        own += [Bind(node, True) for node in devices]
        network = None if downloads and self._runtime.network == "none" else self._runtime.network
        if devices:  # a TPU's runtime pins memory, and talks to the metadata server and to agents on the host
            options |= {"privileged": True, "ulimits": self._unlimited_pinning}
            network = network or "host"
        binds = {str(bind.target or bind.source): bind for bind in [*own, *needed]}
        self._wait_for_a_restart()
        with _as_infrastructure("create a container"):
            container = self._client.containers.create(
                self.identity,
                entrypoint=["sh", "-c", start, "sh", str(self.guest), str(control)],
                mounts=[Mount(at, str(bind.source), "bind", not bind.writable) for at, bind in binds.items()],
                user=self._user,
                group_add=[] if self._user == "0:0" else [str(group) for group in os.getgroups()],
                labels={JOB_LOCK_LABEL: str(self.scratch.lock_file), HOST_LABEL: socket.gethostname()},
                auto_remove=True,
                network_mode=network,
                mem_limit=self._runtime.memory,
                memswap_limit=self._runtime.memory,
                shm_size="16g",  # a limit, not a reservation; data loaders die of the default 64 MB
                **options,
            )
        try:
            with _as_infrastructure("run a container"):
                yield container
        finally:
            self._unremoved.append(container)
            self._remove_own()

    def _remove_own(self) -> bool:
        """Removes this engine's containers, and returns whether Docker answered."""
        try:
            while self._unremoved:
                with contextlib.suppress(APIError):  # it is gone, or going
                    self._unremoved[-1].remove(force=True)
                self._unremoved.pop()
        except (DockerException, requests.RequestException):
            return False
        return True

    def _wait_for_a_restart(self) -> None:
        """Waits for Docker to come back if it went away during the last container, once for each outage."""
        give_up = time.monotonic() + (0 if self._has_waited else RESTART_SECONDS)
        while not self._remove_own() and time.monotonic() < give_up:
            time.sleep(0.5)
        self._has_waited = bool(self._unremoved)

    @cached_property
    def _unlimited_pinning(self) -> list[Ulimit]:
        """The ulimit for unlimited locked memory, or none if a rootless or nested engine cannot grant it."""
        limits = [Ulimit(name="memlock", soft=-1, hard=-1)]
        with (
            self.scratch.temporary("control") as control,
            self._container("true", control, [], [], ulimits=limits) as trial,
        ):
            try:
                trial.start()
            except APIError as error:
                if "rlimit" not in str(error):
                    raise
                return []
        return limits

    def _remove_abandoned(self) -> None:
        """Removes the containers of dead jobs. Running ones end by themselves, but unstarted ones do not."""
        for container in self._client.api.containers(all=True, filters={"label": JOB_LOCK_LABEL}):
            job_lock, host = Path(container["Labels"][JOB_LOCK_LABEL]), container["Labels"].get(HOST_LABEL)
            # In a container of its own, the tool has a new host name each time.
            can_tell = host == socket.gethostname() or job_lock.is_relative_to(self.scratch.root.parent)
            if can_tell and not is_locked(job_lock):
                with contextlib.suppress(APIError):
                    self._client.api.remove_container(container["Id"], force=True)

    def close(self) -> None:
        self._client.close()
