from sweeplab.cli.main import run

run()
