"""The routes for those who operate a service: decisions, and the model's versions."""

from typing import Annotated

from fastapi import APIRouter, Body, Response

from eddyline.runtime import operating
from eddyline.runtime.decisions import Action, Decision
from eddyline.runtime.run_folder import RunFolder
from eddyline.runtime.sinks.alerts import Facts

Column = Annotated[str, Body(embed=True)]


def operating_routes(folder: RunFolder) -> APIRouter:
    """They go through the folder, just as `incidents` and `versions` do from another process."""
    routes = APIRouter(responses={202: {"description": "Recorded, but not carried out yet."}})

    def decide(decision: Decision, response: Response) -> None:
        if not operating.decide(folder, [decision]):
            response.status_code = 202

    def decide_incident(action: Action, number: int, response: Response) -> Facts:
        decide(operating.about_incident(folder, action, number), response)
        return next((i for i in folder.read_incidents() if i["number"] == number), {})

    def decide_column(action: Action, column: str, response: Response) -> Facts:
        decide(operating.about_column(folder, action, column), response)
        return {"muted": operating.incident_listing(folder)["muted"]}

    @routes.post("/incidents/{number}/ack")
    def ack(number: int, response: Response) -> Facts:
        """Acknowledge an incident. No more is said of it unless it gets worse, or ends."""
        return decide_incident("ack", number, response)

    @routes.post("/incidents/{number}/accept")
    def accept(number: int, response: Response) -> Facts:
        """Take an incident's change as the new normal, and end it."""
        return decide_incident("accept", number, response)

    @routes.post("/mute")
    def mute(column: Column, response: Response) -> Facts:
        """Open no incidents for a column."""
        return decide_column("mute", column, response)

    @routes.post("/unmute")
    def unmute(column: Column, response: Response) -> Facts:
        """Watch a muted column again."""
        return decide_column("unmute", column, response)

    @routes.get("/versions")
    def versions() -> Facts:
        """The models that are kept, each with its score."""
        return operating.version_listing(folder)

    @routes.post("/versions/{number}/restore")
    def restore(number: int, response: Response) -> Facts:
        """Put a version back in use. Waiting events and the history stay."""
        decide(operating.restoration(folder, number), response)
        return operating.version_listing(folder)

    return routes
