import typer

app = typer.Typer(help="Train and score on a Spark cluster.")
