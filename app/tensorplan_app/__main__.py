from tensorplan_app.cli.main import main

main()
