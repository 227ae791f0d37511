"""What a job found (`answer`), shown to a person (`markdown`), to a model (`brief`) or as a file (`formats`)."""
