"""The words of what spam asks for and offers, in the languages that most are written in.

Honest mail has them too. They count beside what else is known of the sender.
"""

from spamd.checks.known.words import Words

# An underscore joins the words of a phrase.
_TOPICS = {
    "account": """
        account accounts password mailbox webmail login wallet credentials subscription storage
        membership konto kontos passwort postfach zugang abonnement compte mot_de_passe messagerie
        cuenta contraseña buzón suscripción conta senha cadastro cartão assinatura wachtwoord
        rekening casella abbonamento hasło konta hesap hesabınız аккаунт пароль учетной ящик
        アカウント パスワード カード 会員 账户 帐户 账号 帐号 帳戶 帳號 密码 密碼 邮箱 郵箱 계정
        비밀번호
    """,
    "verify": """
        verify verification validate confirm update upgrade reactivate restore renew unlock
        authenticate bestätigen aktualisieren verifizieren überprüfen aktualisierung verlängern
        vérifier confirmer confirmez mettre_à_jour renouveler verificar verifique confirmar confirme
        actualizar actualice atualizar atualize regularize regularizar bevestig bevestigen bijwerken
        verifiëren verifica conferma aggiorna aggiornare potwierdź zaktualizuj doğrulayın
        подтвердите подтвердить обновите 確認 更新 認証 验证 驗證 升级 升級 确认 인증 확인
    """,
    "threat": """
        suspended suspension suspend blocked locked deactivated deactivation disabled terminated
        termination restricted deleted deletion expired unauthorized on_hold declined final_notice
        final_warning last_warning undelivered gesperrt sperrung deaktiviert eingeschränkt gelöscht
        abgelaufen suspendu bloqué désactivé supprimé expiré suspendida bloqueada bloqueado bloqueo
        suspensa suspenso bloqueio cancelada expirando expiram geblokkeerd opgeschort verlopen
        sospeso bloccato scaduto zablokowane zawieszone askıya заблокирован заблокирована удален
        停止 制限 ロック 不正 異常 冻结 停用 暂停 关闭 过期 异常 정지 차단
    """,
    "payment": """
        invoice payment refund billing charged overdue remittance purchase_order quotation rfq
        wire_transfer rechnung zahlung rückerstattung erstattung gebühr facture paiement
        remboursement amende factura pago reembolso multa comprobante fatura pagamento boleto
        nota_fiscal factuur betaling terugbetaling fattura rimborso faktura płatność ödeme оплата
        оплаты 支払 請求 料金 发票 發票 付款 결제
    """,
    "parcel": """
        parcel package shipment customs redelivery paket sendung zustellung colis livraison paquete
        envío aduana encomenda alfândega pakket bezorging pacco spedizione paczka przesyłka kargo
        посылка 荷物 配達 包裹 快递 택배
    """,
    "prize": """
        congratulations winner you_have_won you_ve_won been_selected been_chosen claim_your lottery
        giveaway jackpot free_spins airdrop gewinner gewonnen gewinnspiel ausgewählt glückwunsch
        félicitations gagné gagnant sélectionné felicidades ganador ganado parabéns ganhou resgate
        resgatar gefeliciteerd winnaar congratulazioni vinto vincitore wygrałeś выигрыш выиграли
        当選 中奖 당첨
    """,
    "fortune": """
        beneficiary inheritance next_of_kin barrister consignment business_proposal atm_card
        million_dollars million_usd million_united million_us million_euros million_pounds
        dear_beloved late_husband late_client compensation_fund loan_offer the_sum_of your_fund
        unclaimed lucrative investment_opportunity investment_proposal donated_to_you diplomat
        business_loan loan_at need_a_loan funds_transfer your_funds investment_funding
        project_funding charity_work oil_company bank_draft deceased late_mr millions_of_dollars
        inherit investor_who powerball raffle_draw grant_sum grant_of donation_of cash_grant
        huge_amount huge_sum business_partnership seeking_investment personal_loans spell_caster
        erbschaft millionen darowizna darowiznę spende darlehen geschäftsvorschlag héritage
        bénéficiaire herencia beneficiario donación millones herança doação milhões erfenis eredità
        donazione наследство 遺産 遗产
    """,
    "extortion": """
        hacked hacker webcam trojan spyware pegasus masturbating masturbate porn gehackt piraté
        hackeado взломал ハッキング 黑客
    """,
    "coin": "bitcoin bitcoins btc usdt litecoin биткоин ビットコイン 比特币",
    "approach": """
        i_am_mr i_am_mrs i_am_miss i_am_dr i_m_mr i_m_mrs my_name_is_mr my_name_is_mrs
        get_back_to_me urgent_reply urgent_response your_urgent strictly_confidential your_full_name
        your_full_names private_email for_more_details_contact reply_for_more come_to_you_as
        contacting_you your_consent your_contact_from compliments_of attn kindly_reply kindly_get
        kindly_contact kindly_send if_interested if_you_are_interested are_you_interested
        would_you_be_interested dearest_one with_due_respect good_day_to_you greetings_to_you
        trying_to_reach_you previous_email_i my_previous_message i_represent my_proposal
        greetings_of_the_day came_across_your_website checked_your_website hello_dear hi_dear
        my_dear_friend all_due_respect email_still_active email_is_still_valid email_still_valid
        did_you_receive_my_message kindly_respond important_to_discuss reaching_out_because
        quick_call may_i_send can_i_send shall_i_send
    """,
    "services": """
        seo backlinks guest_post web_design website_design app_development first_page_of
        lead_generation b2b_leads email_list users_list attendees_list decision_makers price_list
        our_factory we_are_manufacturer moq best_price wholesale рассылки рассылка семинар тренинг
        b2b targeted_leads verified_contacts contact_list mailing_lists_of your_ranking
        google_ranking
        search_rankings redesign virtual_assistant outsourcing free_samples oem manufacturer_of
        our_catalogue unit_price dropshipping bulk_email 厂家 批发 参展商 主讲 报名 学员 开票 代开
        专线 群发 报关 课程 培训 加微信 外贸 获客 促销 副業
    """,
    "vice": """
        viagra cialis erection erectile penis casino horny hookup sexy milf weight_loss belly_fat
        replica_watches казино 博彩 彩金 娱乐城 裸聊 约炮 出会い
    """,
    "cancel": """
        cancel cancellation dispute did_not_authorize not_authorize did_not_make didn_t_make
        didn_t_authorize stornieren annuler cancelar
    """,
    # What false renewals are mostly said to be for.
    "antivirus": "norton lifelock mcafee webroot avast geek_squad geeksquad total_av",
    "renewal": "renewal renewed renews auto_renew receipt transaction debited deducted",
    "greeting": """
        dear_customer dear_user dear_client dear_valued dear_member dear_sir dear_email sir_madam
        dear_account dear_friend geehrter_kunde lieber_kunde cher_client estimado_cliente
        estimado_usuario prezado_cliente caro_cliente geachte_klant beste_klant gentile_cliente
        尊敬的用户 亲爱的用户
    """,
}

TOPICS = Words({topic: words.split() for topic, words in _TOPICS.items()})
