from cqa_insights import testing
from homegrown.models import Board, Entry, Member


def update_post(post, **fields):
    post = Entry._base_manager.get(pk=post.pk)
    for name, value in fields.items():
        setattr(post, name, value)
    post.save()


class HomegrownDriver(testing.Driver):
    def set_up(self):
        self.board = Board.objects.create(name="Bread")

    def member(self, name):
        return Member.objects.create(handle=name)

    def moderator(self, name):
        return Member.objects.create(handle=name, role="moderator")

    def ask(self, user, title, body):
        text = {"subject": title, "content": body}
        return Entry.objects.create(kind="question", board=self.board, writer=user, **text)

    def answer(self, user, question, body):
        return Entry.objects.create(kind="answer", parent=question, writer=user, content=body)

    def message(self, sender, recipient, text):
        Entry.objects.create(kind="message", writer=sender, content=text).reactions.create()

    def edit(self, user, post, body):
        update_post(post, content=body)

    def vote(self, user, post):
        post.reactions.create()

    def accept(self, asker, answer):
        update_post(answer, is_solution=True)

    def close(self, moderator, question):
        update_post(question, is_locked=True, lock_reason=1)

    def hide(self, moderator, post):
        update_post(post, status="removed", removed_by=moderator)

    delete = hide

    def restore(self, moderator, post):
        update_post(post, status="live", removed_by=None)

    def merge(self, moderator, source, target):
        source.replies.update(parent=target)
        source.delete()

    def make_private(self, moderator, question):
        update_post(question, board=Board.objects.create(name="Staff", private=True))


class HomegrownContract(testing.ForumContract):
    driver = HomegrownDriver()
